// The cuBLAS and cuSPARSE calls that the solvers need, in either precision.
#pragma once

#include <optional>
#include <type_traits>

#include "device.cuh"
#include "linear_system.cuh"

template <class Real, class Single, class Double>
constexpr auto by_precision(Single for_float, Double for_double) {
    if constexpr (std::is_same_v<Real, float>) {
        return for_float;
    } else {
        return for_double;
    }
}

// Operations on vectors of length n. Scalars live on the device, so no call waits for the GPU.
template <class Real>
class Blas {
public:
    Blas(const Device& device, int n) : n_(n), workspace_(device, WORKSPACE_BYTES) {
        cublasHandle_t handle;
        CHECK(cublasCreate(&handle));
        handle_.reset(handle);
        CHECK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
        // Setting the stream resets the workspace, so it comes first. Without a workspace of
        // its own, a captured call adds allocation nodes to the graph.
        CHECK(cublasSetStream(handle, device.stream()));
        CHECK(cublasSetWorkspace(handle, workspace_.data(), workspace_.size()));
    }

    void dot(const Real* x, const Real* y, Real* result) const {
        CHECK(by_precision<Real>(cublasSdot, cublasDdot)(handle_.get(), n_, x, 1, y, 1, result));
    }

    // y += factor * x
    void axpy(const Real* factor, const Real* x, Real* y) const {
        CHECK(by_precision<Real>(cublasSaxpy, cublasDaxpy)(handle_.get(), n_, factor, x, 1, y, 1));
    }

    // x *= factor
    void scale(const Real* factor, Real* x) const {
        CHECK(by_precision<Real>(cublasSscal, cublasDscal)(handle_.get(), n_, factor, x, 1));
    }

    // x[i] *= factors[i]
    void scale_each(const Real* factors, Real* x) const {
        const auto dgmm = by_precision<Real>(cublasSdgmm, cublasDdgmm);
        CHECK(dgmm(handle_.get(), CUBLAS_SIDE_LEFT, n_, 1, x, n_, factors, 1, x, n_));
    }

private:
    static constexpr size_t WORKSPACE_BYTES = 32 << 20;  // What cuBLAS recommends for Hopper.

    int n_;
    DeviceArray<char> workspace_;
    Owned<cublasHandle_t, cublasDestroy> handle_;
};

// y = A x for one fixed pair of vectors.
template <class Real>
class SparseProduct {
public:
    SparseProduct(const Device& device, Csr<Real> a, Real* x, Real* y)
        : matrix_(describe_matrix(a)), x_(describe_vector(a.n, x)), y_(describe_vector(a.n, y)) {
        cusparseHandle_t handle;
        CHECK(cusparseCreate(&handle));
        handle_.reset(handle);
        CHECK(cusparseSetStream(handle, device.stream()));

        size_t workspace_bytes = 0;
        CHECK(call(cusparseSpMV_bufferSize, &workspace_bytes));
        workspace_.emplace(device, std::max<size_t>(workspace_bytes, 1));
        CHECK(call(cusparseSpMV_preprocess, workspace_->data()));
    }

    void enqueue() const { CHECK(call(cusparseSpMV, workspace_->data())); }

private:
    static constexpr cudaDataType TYPE = by_precision<Real>(CUDA_R_32F, CUDA_R_64F);
    static constexpr Real ONE = 1;
    static constexpr Real ZERO = 0;

    static cusparseSpMatDescr_t describe_matrix(Csr<Real> a) {
        cusparseSpMatDescr_t matrix;
        CHECK(cusparseCreateCsr(&matrix, a.n, a.n, a.nnz, a.row, a.col, a.val, CUSPARSE_INDEX_32I,
                                CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, TYPE));
        return matrix;
    }

    static cusparseDnVecDescr_t describe_vector(int n, Real* values) {
        cusparseDnVecDescr_t vector;
        CHECK(cusparseCreateDnVec(&vector, n, values, TYPE));
        return vector;
    }

    // The three stages of a product differ only in their last argument.
    template <class Stage, class Last>
    cusparseStatus_t call(Stage stage, Last last) const {
        return stage(handle_.get(), CUSPARSE_OPERATION_NON_TRANSPOSE, &ONE, matrix_.get(), x_.get(),
                     &ZERO, y_.get(), TYPE, CUSPARSE_SPMV_ALG_DEFAULT, last);
    }

    Owned<cusparseHandle_t, cusparseDestroy> handle_;
    Owned<cusparseSpMatDescr_t, cusparseDestroySpMat> matrix_;
    Owned<cusparseDnVecDescr_t, cusparseDestroyDnVec> x_, y_;
    std::optional<DeviceArray<char>> workspace_;
};
