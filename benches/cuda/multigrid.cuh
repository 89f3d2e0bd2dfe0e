// V(2,2)-cycles over CSR matrices, with the sweeps of jacobi.cuh and a residual norm after each.
#pragma once

#include "cg_kernels.cuh"
#include "jacobi.cuh"

namespace multigrid {

constexpr int SWEEPS = 2;

using Matrix = SparseMatrix<double>;

// Also starts the coarse solution from zero, which saves a launch.
__global__ void FULL_OCCUPANCY coarsen(Csr<double> restriction, const double* __restrict__ r,
                                       double* __restrict__ f, double* __restrict__ v) {
    if (const int i = thread_index(); i < restriction.n) {
        f[i] = restriction.row_dot(i, r);
        v[i] = 0;
    }
}

__global__ void FULL_OCCUPANCY correct(Csr<double> prolongation, const double* __restrict__ coarse,
                                       double* __restrict__ v) {
    if (const int i = thread_index(); i < prolongation.n) {
        v[i] += prolongation.row_dot(i, coarse);
    }
}

__global__ void solve_one_unknown(Csr<double> a, const double* f, double* v) {
    if (thread_index() == 0) {
        *v = *f / a.diagonal(0);
    }
}

__global__ void FULL_OCCUPANCY add_squared_residual(Csr<double> a, const double* __restrict__ b,
                                                    const double* __restrict__ x, double* total) {
    double sum = 0;
    grid_stride(a.n, [&](int i) {
        const double residual = b[i] - a.row_dot(i, x);
        sum += residual * residual;
    });
    add_block_sum(total, sum);
}

class Solver {
public:
    explicit Solver(const Device& device) : device_(device) {
        const int levels = read_count("levels");
        for (int level = 0; level < levels; ++level) {
            a_.push_back(Matrix::read(device, Diagonal::Listed));
        }
        for (int level = 0; level < levels - 1; ++level) {
            restriction_.push_back(Matrix::read(device, Diagonal::Absent));
            prolongation_.push_back(Matrix::read(device, Diagonal::Absent));
        }
        f_.emplace_back(device, read_array<double>(a_[0].n, "b"));
        v_.emplace_back(device, size_t(a_[0].n));
        for (int level = 1; level < levels; ++level) {
            f_.emplace_back(device, size_t(a_[level].n));
            v_.emplace_back(device, size_t(a_[level].n));
        }
    }

    void measure(int cycles) {
        // Every level's sweeps and residual can use the same scratch vector.
        const DeviceArray<double> scratch(device_, a_[0].n);
        DeviceArray<double> squared_norms(device_, cycles + 1);
        const auto norm = [&](int cycle) {
            device_.launch(add_squared_residual, device_.resident_grid(a_[0].n), a_[0].matrix(),
                           f_[0].data(), v_[0].data(), squared_norms.data() + cycle);
        };
        const Graph graph(device_, [&] {
            enqueue_zero(device_, squared_norms);
            norm(0);
            for (int cycle = 1; cycle <= cycles; ++cycle) {
                v_cycle(0, scratch.data());
                norm(cycle);
            }
        });
        measure_solver("cuda-graph", device_, cycles, v_[0], graph);
    }

private:
    void v_cycle(size_t level, double* scratch) const {
        const Csr<double> a = a_[level].matrix();
        double *const f = f_[level].data(), *const v = v_[level].data();
        if (level + 1 == a_.size()) {
            device_.launch(solve_one_unknown, 1, a, f, v);
            return;
        }
        const int blocks = Device::covering_grid(a.n);
        const auto smooth = [&] {
            for (int sweep = 0; sweep < SWEEPS; ++sweep) {
                device_.launch(jacobi::relax<double>, blocks, a, f, v, scratch);
                device_.launch(jacobi::blend<double>, blocks, a.n, scratch, v);
            }
        };
        double *const coarse_f = f_[level + 1].data(), *const coarse_v = v_[level + 1].data();

        smooth();
        device_.launch(cg::residual<double>, blocks, a, f, v, scratch);
        device_.launch(coarsen, Device::covering_grid(a_[level + 1].n),
                       restriction_[level].matrix(), scratch, coarse_f, coarse_v);
        v_cycle(level + 1, scratch);
        device_.launch(correct, blocks, prolongation_[level].matrix(), coarse_v, v);
        smooth();
    }

    const Device& device_;
    std::vector<Matrix> a_, restriction_, prolongation_;
    std::vector<DeviceArray<double>> f_, v_;
};

inline void measure(const Device& device, int cycles) { Solver(device).measure(cycles); }

}  // namespace multigrid
