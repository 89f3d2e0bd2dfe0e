// A sparse system A x = b on the device.
#pragma once

#include "device.cuh"
#include "input.cuh"

// A square CSR matrix as kernels see it. `__ldg` because struct members cannot be `__restrict__`.
template <class Real>
struct Csr {
    int n;
    int nnz;
    int* row;
    int* col;
    int* diag;  // Each row's diagonal, as a position in `col` and `val`.
    Real* val;

    __device__ Real row_dot(int i, const Real* x) const {
        const int end = __ldg(&row[i + 1]);
        Real sum = 0;
        for (int k = __ldg(&row[i]); k < end; ++k) {
            sum += __ldg(&val[k]) * x[__ldg(&col[k])];
        }
        return sum;
    }

    __device__ Real diagonal(int i) const { return __ldg(&val[__ldg(&diag[i])]); }
};

template <class Real>
struct LinearSystem {
    int n;
    int nnz;
    DeviceArray<int> row, col, diag;
    DeviceArray<Real> val, b;

    // Indices arrive as u32; below `MAX_COUNT` they have the same bits as `int`.
    static LinearSystem read(const Device& device) {
        const int n = read_count("n");
        const int nnz = read_count("nnz");
        // A braced list is evaluated in order, which is the order of the input.
        return {n,
                nnz,
                {device, read_array<int>(n + 1, "row")},
                {device, read_array<int>(nnz, "col")},
                {device, read_array<int>(n, "diag")},
                {device, read_array<Real>(nnz, "val")},
                {device, read_array<Real>(n, "b")}};
    }

    Csr<Real> matrix() const { return {n, nnz, row.data(), col.data(), diag.data(), val.data()}; }
};
