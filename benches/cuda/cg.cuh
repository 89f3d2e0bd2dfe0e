// Conjugate gradient for a fixed number of iterations, plain or diagonally preconditioned.
#pragma once

#include <optional>

#include "cg_kernels.cuh"
#include "libraries.cuh"
#include "measure.cuh"

namespace cg {

enum class Preconditioner { None, Diagonal };

// Every iteration has its own sums, so one launch zeroes them all ahead of the atomic adds.
template <class Real>
struct Sums {
    Real rz;  // On entry to the iteration.
    Real pq;
    Real rr;  // The convergence measure, where z differs from r.
};

template <class Real>
class Solver {
public:
    Solver(const Device& device, const LinearSystem<Real>& system, int iterations,
           Preconditioner preconditioner)
        : device_(device),
          system_(system),
          iterations_(iterations),
          n_(system.n),
          row_blocks_(Device::covering_grid(n_)),
          vector_blocks_(device.resident_grid(n_)),
          x_(device, n_),
          r_(device, n_),
          p_(device, n_),
          q_(device, n_),
          sums_(device, iterations + 1) {
        if (preconditioner == Preconditioner::Diagonal) {
            z_.emplace(device, n_);
        }
    }

    void measure_kernels() {
        const auto solve = [&] {
            start();
            for (int k = 0; k < iterations_; ++k) {
                iterate(k);
            }
        };
        measure_solver("cuda-stream", device_, iterations_, x_, solve);
        measure_solver("cuda-graph", device_, iterations_, x_, Graph(device_, solve));
    }

    // Without a preconditioner only.
    void measure_libraries() {
        const Blas<Real> blas(device_, n_);
        const SparseProduct<Real> product(device_, system_.matrix(), p_.data(), q_.data());
        const DeviceArray<Real> one(device_, std::vector{Real(1)});
        const DeviceArray<Real> factor(device_, 1), minus_factor(device_, 1);
        const auto set_factor = [&](Ratio<Real> ratio) {
            device_.launch(store_ratio<Real>, 1, ratio, factor.data(), minus_factor.data());
        };

        const auto solve = [&] {
            start();
            for (int k = 0; k < iterations_; ++k) {
                product.enqueue();
                blas.dot(p_.data(), q_.data(), &sums(k)->pq);
                set_factor(alpha(k));
                blas.axpy(factor.data(), p_.data(), x_.data());
                blas.axpy(minus_factor.data(), q_.data(), r_.data());
                blas.dot(r_.data(), r_.data(), &sums(k + 1)->rz);
                set_factor(beta(k));
                blas.scale(factor.data(), p_.data());
                blas.axpy(one.data(), r_.data(), p_.data());
            }
        };
        measure_solver("cuda-libs", device_, iterations_, x_, Graph(device_, solve));
    }

private:
    void start() {
        enqueue_zero(device_, sums_);
        device_.launch(residual<Real>, row_blocks_, system_.matrix(), system_.b.data(), x_.data(),
                       r_.data());
        absorb_residual(sums(0));
        device_.launch(copy<Real>, vector_blocks_, n_, z(), p_.data());
    }

    void iterate(int k) {
        device_.launch(multiply<Real>, row_blocks_, system_.matrix(), p_.data(), q_.data());
        dot(p_.data(), q_.data(), &sums(k)->pq);
        device_.launch(axpy<Real>, vector_blocks_, n_, Real(1), alpha(k), p_.data(), x_.data());
        device_.launch(axpy<Real>, vector_blocks_, n_, Real(-1), alpha(k), q_.data(), r_.data());
        absorb_residual(sums(k + 1));
        device_.launch(update_direction<Real>, vector_blocks_, n_, beta(k), z(), p_.data());
    }

    // Brings z and the sums that depend on r up to date.
    void absorb_residual(Sums<Real>* next) {
        if (z_) {
            device_.launch(precondition<Real>, row_blocks_, system_.matrix(), r_.data(), z());
        }
        dot(r_.data(), z(), &next->rz);
        if (z_) {
            dot(r_.data(), r_.data(), &next->rr);
        }
    }

    void dot(const Real* x, const Real* y, Real* total) {
        device_.launch(add_dot<Real>, vector_blocks_, n_, x, y, total);
    }

    Real* z() const { return z_ ? z_->data() : r_.data(); }
    Sums<Real>* sums(int k) const { return sums_.data() + k; }
    Ratio<Real> alpha(int k) const { return {&sums(k)->rz, &sums(k)->pq}; }
    Ratio<Real> beta(int k) const { return {&sums(k + 1)->rz, &sums(k)->rz}; }

    const Device& device_;
    const LinearSystem<Real>& system_;
    int iterations_;
    int n_;
    int row_blocks_;
    int vector_blocks_;
    DeviceArray<Real> x_, r_, p_, q_;
    std::optional<DeviceArray<Real>> z_;
    DeviceArray<Sums<Real>> sums_;
};

template <class Real, Preconditioner preconditioner>
void measure(const Device& device, int iterations) {
    const auto system = LinearSystem<Real>::read(device);
    Solver<Real> solver(device, system, iterations, preconditioner);
    solver.measure_kernels();
    if (preconditioner == Preconditioner::None) {
        solver.measure_libraries();
    }
}

}  // namespace cg
