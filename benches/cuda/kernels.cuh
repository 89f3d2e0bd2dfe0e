// Device code that several workloads share.
#pragma once

#include "device.cuh"

// Caps a kernel's registers. Unrolled row products otherwise take enough to cost resident blocks.
#define FULL_OCCUPANCY __launch_bounds__(BLOCK_THREADS, BLOCKS_PER_MULTIPROCESSOR)

constexpr int WARP_THREADS = 32;

__device__ inline int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

// Shares the indices below `n` among a grid of any size.
template <class Body>
__device__ void grid_stride(int n, Body body) {
    // Unrolling would put an integer division ahead of the first load, which small sizes feel.
#pragma unroll 1
    for (int i = thread_index(); i < n; i += gridDim.x * blockDim.x) {
        body(i);
    }
}

// The result is valid in lane 0.
template <class Real>
__device__ Real warp_sum(Real value) {
    constexpr unsigned ALL_LANES = 0xffffffff;
    for (int distance = WARP_THREADS / 2; distance > 0; distance /= 2) {
        value += __shfl_down_sync(ALL_LANES, value, distance);
    }
    return value;
}

// The result is valid in thread 0. A barrier must come between two calls.
template <class Real>
__device__ Real block_sum(Real value) {
    constexpr int WARPS = BLOCK_THREADS / WARP_THREADS;
    __shared__ Real warp_sums[WARPS];

    value = warp_sum(value);
    if (threadIdx.x % WARP_THREADS == 0) {
        warp_sums[threadIdx.x / WARP_THREADS] = value;
    }
    __syncthreads();
    if (threadIdx.x < WARP_THREADS) {
        value = warp_sum(threadIdx.x < WARPS ? warp_sums[threadIdx.x] : Real(0));
    }
    return value;
}

// Adds every thread's `value` to `total` with one atomic per block.
template <class Real>
__device__ void add_block_sum(Real* total, Real value) {
    value = block_sum(value);
    if (threadIdx.x == 0) {
        atomicAdd(total, value);
    }
}

template <class T>
__global__ void zero_values(int n, T* values) {
    grid_stride(n, [&](int i) { values[i] = T{}; });
}

// A kernel rather than a memset, so that a captured graph stays a plain chain of kernels.
template <class T>
void enqueue_zero(const Device& device, DeviceArray<T>& values) {
    device.launch(zero_values<T>, device.resident_grid(values.size()), values.size(),
                  values.data());
}
