// A sparse system A x = b on the device.
#pragma once

#include <optional>

#include "device.cuh"
#include "input.cuh"

// A CSR matrix as kernels see it. `__ldg` because struct members cannot be `__restrict__`.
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

enum class Diagonal { Absent, Listed };

template <class Real>
struct SparseMatrix {
    int n;
    int nnz;
    DeviceArray<int> row, col;
    std::optional<DeviceArray<int>> diag;
    DeviceArray<Real> val;

    // Indices arrive as u32; below `MAX_COUNT` they have the same bits as `int`.
    static SparseMatrix read(const Device& device, Diagonal diagonal) {
        const int n = read_count("n");
        const int nnz = read_count("nnz");
        DeviceArray<int> row(device, read_array<int>(n + 1, "row"));
        DeviceArray<int> col(device, read_array<int>(nnz, "col"));
        std::optional<DeviceArray<int>> diag;
        if (diagonal == Diagonal::Listed) {
            diag.emplace(device, read_array<int>(n, "diag"));
        }
        DeviceArray<Real> val(device, read_array<Real>(nnz, "val"));
        return {n, nnz, std::move(row), std::move(col), std::move(diag), std::move(val)};
    }

    Csr<Real> matrix() const {
        return {n, nnz, row.data(), col.data(), diag ? diag->data() : nullptr, val.data()};
    }
};

template <class Real>
struct LinearSystem : SparseMatrix<Real> {
    DeviceArray<Real> b;

    static LinearSystem read(const Device& device) {
        auto a = SparseMatrix<Real>::read(device, Diagonal::Listed);
        DeviceArray<Real> b(device, read_array<Real>(a.n, "b"));
        return {std::move(a), std::move(b)};
    }
};
