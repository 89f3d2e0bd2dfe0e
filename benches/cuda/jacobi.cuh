// Weighted Jacobi: relax into a temporary, then blend.
#pragma once

#include "kernels.cuh"
#include "libraries.cuh"
#include "linear_system.cuh"
#include "measure.cuh"

namespace jacobi {

constexpr double WEIGHT = 0.8;

template <class Real>
__global__ void FULL_OCCUPANCY relax(Csr<Real> a, const Real* __restrict__ b,
                                     const Real* __restrict__ x, Real* __restrict__ next) {
    if (const int i = thread_index(); i < a.n) {
        next[i] = x[i] + (b[i] - a.row_dot(i, x)) / a.diagonal(i);
    }
}

template <class Real>
__global__ void blend(int n, const Real* __restrict__ next, Real* __restrict__ x) {
    if (const int i = thread_index(); i < n) {
        x[i] = Real(1 - WEIGHT) * x[i] + Real(WEIGHT) * next[i];
    }
}

template <class Real>
__global__ void invert_diagonal(Csr<Real> a, Real* inverse) {
    if (const int i = thread_index(); i < a.n) {
        inverse[i] = 1 / a.diagonal(i);
    }
}

template <class Real>
void measure_kernels(const Device& device, const LinearSystem<Real>& system, int iterations) {
    const int blocks = Device::covering_grid(system.n);
    DeviceArray<Real> x(device, system.n), next(device, system.n);

    const auto solve = [&] {
        for (int k = 0; k < iterations; ++k) {
            device.launch(relax<Real>, blocks, system.matrix(), system.b.data(), x.data(),
                          next.data());
            device.launch(blend<Real>, blocks, system.n, next.data(), x.data());
        }
    };
    measure_solver("cuda-stream", device, iterations, x, solve);
    measure_solver("cuda-graph", device, iterations, x, Graph(device, solve));
}

// The same sweep in the fewest library calls: x -= WEIGHT * (A x - b) / diagonal.
template <class Real>
void measure_libraries(const Device& device, const LinearSystem<Real>& system, int iterations) {
    const int n = system.n;
    DeviceArray<Real> x(device, n), step(device, n), inverse_diagonal(device, n);
    const DeviceArray<Real> minus_one(device, std::vector{Real(-1)});
    const DeviceArray<Real> minus_weight(device, std::vector{Real(-WEIGHT)});
    const Blas<Real> blas(device, n);
    const SparseProduct<Real> product(device, system.matrix(), x.data(), step.data());
    device.launch(invert_diagonal<Real>, Device::covering_grid(n), system.matrix(),
                  inverse_diagonal.data());

    const auto solve = [&] {
        for (int k = 0; k < iterations; ++k) {
            product.enqueue();
            blas.axpy(minus_one.data(), system.b.data(), step.data());
            blas.scale_each(inverse_diagonal.data(), step.data());
            blas.axpy(minus_weight.data(), step.data(), x.data());
        }
    };
    measure_solver("cuda-libs", device, iterations, x, Graph(device, solve));
}

template <class Real>
void measure(const Device& device, int iterations) {
    const auto system = LinearSystem<Real>::read(device);
    measure_kernels(device, system, iterations);
    measure_libraries(device, system, iterations);
}

}  // namespace jacobi
