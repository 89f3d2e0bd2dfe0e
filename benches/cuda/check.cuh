// Turns the status codes of CUDA and its libraries into exceptions.
#pragma once

#include <cublas_v2.h>
#include <cuda.h>
#include <cuda_runtime.h>
#include <cusparse.h>

#include <stdexcept>
#include <string>

inline std::string describe(cudaError_t status) { return cudaGetErrorString(status); }
inline std::string describe(cublasStatus_t status) { return cublasGetStatusString(status); }
inline std::string describe(cusparseStatus_t status) { return cusparseGetErrorString(status); }
inline std::string describe(CUresult status) { return "driver error " + std::to_string(status); }

template <class Status>
void check_status(Status status, const char* call, const char* file, int line) {
    // Zero means success in all four APIs.
    if (status != Status{}) {
        throw std::runtime_error(std::string(file) + ":" + std::to_string(line) + ": " + call +
                                 ": " + describe(status));
    }
}

#define CHECK(...) check_status((__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)
