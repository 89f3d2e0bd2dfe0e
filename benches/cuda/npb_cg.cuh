// NAS CG: inverse iteration around conjugate gradient, with a warp for each row of the product.
#pragma once

#include "cg_kernels.cuh"
#include "measure.cuh"
#include "tiled.cuh"

namespace npb_cg {

constexpr int INNER_ITERATIONS = 25;

// Each sum of an outer iteration has a place of its own, so that one launch zeroes them all.
struct Sums {
    double rho[INNER_ITERATIONS + 1];
    double pq[INNER_ITERATIONS];
    double squared_residual, xz, zz;
};

__global__ void set_ones(int n, double* x) {
    grid_stride(n, [&](int i) { x[i] = 1; });
}

__global__ void start(int n, const double* __restrict__ x, double* __restrict__ z,
                      double* __restrict__ r, double* __restrict__ p) {
    grid_stride(n, [&](int i) {
        z[i] = 0;
        r[i] = p[i] = x[i];
    });
}

__global__ void add_squared_distance(int n, const double* x, const double* y, double* total) {
    double sum = 0;
    grid_stride(n, [&](int i) { sum += (x[i] - y[i]) * (x[i] - y[i]); });
    add_block_sum(total, sum);
}

__global__ void normalise(int n, const double* zz, const double* __restrict__ z,
                          double* __restrict__ x) {
    const double scale = 1 / sqrt(*zz);
    grid_stride(n, [&](int i) { x[i] = scale * z[i]; });
}

inline void measure(const Device& device, int iterations) {
    const auto a = SparseMatrix<double>::read(device, Diagonal::Absent);
    const double shift = read_array<double>(1, "shift").front();
    const int n = a.n, blocks = device.resident_grid(n);
    const DeviceArray<double> x(device, n), z(device, n), r(device, n), p(device, n), q(device, n);
    DeviceArray<Sums> all_sums(device, 1);
    Sums* const sums = all_sums.data();

    const auto multiply_into_q = [&](const DeviceArray<double>& vector) {
        device.launch(tiled::spmv_kernel, Device::covering_grid(WARP_THREADS * size_t(n)), n,
                      a.row.data(), a.col.data(), a.val.data(), vector.data(), q.data());
    };
    const auto dot = [&](const auto& left, const auto& right, double* total) {
        device.launch(cg::add_dot<double>, blocks, n, left.data(), right.data(), total);
    };
    const auto conj_grad = [&] {
        device.launch(start, blocks, n, x.data(), z.data(), r.data(), p.data());
        dot(r, r, &sums->rho[0]);
        for (int k = 0; k < INNER_ITERATIONS; ++k) {
            const cg::Ratio<double> alpha{&sums->rho[k], &sums->pq[k]};
            const cg::Ratio<double> beta{&sums->rho[k + 1], &sums->rho[k]};
            multiply_into_q(p);
            dot(p, q, &sums->pq[k]);
            device.launch(cg::axpy<double>, blocks, n, 1.0, alpha, p.data(), z.data());
            device.launch(cg::axpy<double>, blocks, n, -1.0, alpha, q.data(), r.data());
            dot(r, r, &sums->rho[k + 1]);
            device.launch(cg::update_direction<double>, blocks, n, beta, r.data(), p.data());
        }
        multiply_into_q(z);
        device.launch(add_squared_distance, blocks, n, x.data(), q.data(), &sums->squared_residual);
    };

    const Graph graph(device, [&] {
        device.launch(set_ones, blocks, n, x.data());
        for (int iteration = 0; iteration < iterations; ++iteration) {
            enqueue_zero(device, all_sums);
            conj_grad();
            dot(x, z, &sums->xz);
            dot(z, z, &sums->zz);
            device.launch(normalise, blocks, n, &sums->zz, z.data(), x.data());
        }
    });
    const double microseconds = time_per_iteration(device, 1, graph);
    report("cuda-graph", microseconds, shift + 1 / all_sums.download().front().xz);
}

}  // namespace npb_cg
