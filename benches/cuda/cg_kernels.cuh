// The steps of conjugate gradient, a kernel each.
#pragma once

#include "kernels.cuh"
#include "linear_system.cuh"

namespace cg {

// A quotient of two device scalars. Each thread divides for itself, which saves a launch.
template <class Real>
struct Ratio {
    const Real* numerator;
    const Real* denominator;

    __device__ Real value() const { return *numerator / *denominator; }
};

// r = b - A x, on a covering grid.
template <class Real>
__global__ void FULL_OCCUPANCY residual(Csr<Real> a, const Real* __restrict__ b,
                                        const Real* __restrict__ x, Real* __restrict__ r) {
    if (const int i = thread_index(); i < a.n) {
        r[i] = b[i] - a.row_dot(i, x);
    }
}

// q = A p, on a covering grid.
template <class Real>
__global__ void FULL_OCCUPANCY multiply(Csr<Real> a, const Real* __restrict__ p,
                                        Real* __restrict__ q) {
    if (const int i = thread_index(); i < a.n) {
        q[i] = a.row_dot(i, p);
    }
}

// z = r / diagonal, on a covering grid.
template <class Real>
__global__ void precondition(Csr<Real> a, const Real* __restrict__ r, Real* __restrict__ z) {
    if (const int i = thread_index(); i < a.n) {
        z[i] = r[i] / a.diagonal(i);
    }
}

template <class Real>
__global__ void copy(int n, const Real* __restrict__ from, Real* __restrict__ to) {
    grid_stride(n, [&](int i) { to[i] = from[i]; });
}

// total += x . y
template <class Real>
__global__ void add_dot(int n, const Real* x, const Real* y, Real* total) {
    Real sum = 0;
    grid_stride(n, [&](int i) { sum += x[i] * y[i]; });
    add_block_sum(total, sum);
}

// y += sign * alpha * x
template <class Real>
__global__ void axpy(int n, Real sign, Ratio<Real> alpha, const Real* __restrict__ x,
                     Real* __restrict__ y) {
    const Real factor = sign * alpha.value();
    grid_stride(n, [&](int i) { y[i] += factor * x[i]; });
}

// p = z + beta * p
template <class Real>
__global__ void update_direction(int n, Ratio<Real> beta, const Real* __restrict__ z,
                                 Real* __restrict__ p) {
    const Real factor = beta.value();
    grid_stride(n, [&](int i) { p[i] = z[i] + factor * p[i]; });
}

// cuBLAS takes each factor ready-made from memory.
template <class Real>
__global__ void store_ratio(Ratio<Real> ratio, Real* value, Real* negated) {
    if (thread_index() == 0) {
        const Real quotient = ratio.value();
        *value = quotient;
        *negated = -quotient;
    }
}

}  // namespace cg
