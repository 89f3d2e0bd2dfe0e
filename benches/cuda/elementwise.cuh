// The kernels of benches/src/elementwise.rs. The reduction, the scan and the compaction are CUB's.
#pragma once

#include <cub/cub.cuh>

#include "pipeline.cuh"
#include "trial.cuh"

namespace elementwise {

using trial::covering;
using trial::noise;

const dim3 BLOCK(64, BLOCK_THREADS / 64);

__global__ void stencil3d_kernel(const float* __restrict__ u, float* __restrict__ next, int height,
                                 int width) {
    const int x = 1 + blockIdx.x * blockDim.x + threadIdx.x;
    const int y = 1 + blockIdx.y * blockDim.y + threadIdx.y;
    if (x < width - 1 && y < height - 1) {
        const int plane = height * width, at = (1 + blockIdx.z) * plane + y * width + x;
        const float around =
            u[at - plane] + u[at + plane] + u[at - width] + u[at + width] + u[at - 1] + u[at + 1];
        next[at] = 0.25f * u[at] + 0.125f * around;
    }
}

// An even number of sweeps leaves the result where it started.
inline void stencil3d(const Device& device, int sweeps) {
    const int depth = read_count("n"), height = depth + 8, width = depth + 16;
    const size_t size = size_t(depth) * height * width;
    const auto u = noise<float>(device, size, 0), other = noise<float>(device, size, 0);
    float *from = u.data(), *to = other.data();
    const dim3 grid(covering(width - 2, BLOCK.x), covering(height - 2, BLOCK.y), depth - 2);
    trial::measure(device, sweeps, u, [&] {
        stencil3d_kernel<<<grid, BLOCK, 0, device.stream()>>>(from, to, height, width);
        std::swap(from, to);
    });
}

__global__ void redblack_kernel(float* u, const float* __restrict__ f, int height, int width,
                                int colour) {
    const int y = 1 + blockIdx.y * blockDim.y + threadIdx.y;
    const int x = 2 * (blockIdx.x * blockDim.x + threadIdx.x) + 2 - (y + colour) % 2;
    if (x < width - 1 && y < height - 1) {
        const int at = y * width + x;
        u[at] = 0.25f * (u[at - width] + u[at + width] + u[at - 1] + u[at + 1] + f[at]);
    }
}

inline void redblack(const Device& device, int sweeps) {
    const int height = read_count("n"), width = height + 32;
    const size_t size = size_t(height) * width;
    const auto u = noise<float>(device, size, 0), f = noise<float>(device, size, 1);
    const dim3 grid(covering(width - 2, 2 * BLOCK.x), covering(height - 2, BLOCK.y));
    trial::measure(device, sweeps, u, [&] {
        for (const int colour : {0, 1}) {
            redblack_kernel<<<grid, BLOCK, 0, device.stream()>>>(u.data(), f.data(), height, width, colour);
        }
    });
}

__global__ void lattice_kernel(const float* __restrict__ from, float* __restrict__ to, int height,
                               int width) {
    // A row's cells leave through shared memory, so that the stores are contiguous.
    __shared__ float cells[BLOCK_THREADS * 9];
    const int first = blockIdx.x * BLOCK_THREADS, x = first + threadIdx.x, y = blockIdx.y;
    if (x < width) {
        const int rows[] = {y == 0 ? height - 1 : y - 1, y, y + 1 == height ? 0 : y + 1};
        const int columns[] = {x == 0 ? width - 1 : x - 1, x, x + 1 == width ? 0 : x + 1};
        float cell[9], total = 0;
        for (int k = 0; k < 9; ++k) {
            total += cell[k] = from[(rows[k / 3] * width + columns[k % 3]) * 9 + k];
        }
        for (int k = 0; k < 9; ++k) {
            cells[threadIdx.x * 9 + k] = cell[k] + 0.5f * (total * (1.0f / 9) - cell[k]);
        }
    }
    __syncthreads();
    for (int k = threadIdx.x; k < 9 * min(BLOCK_THREADS, width - first); k += BLOCK_THREADS) {
        to[(y * width + first) * 9 + k] = cells[k];
    }
}

inline void lattice(const Device& device, int repeats) {
    const int height = read_count("n"), width = height + 32;
    const auto from = noise<float>(device, size_t(height) * width * 9, 0);
    const DeviceArray<float> to(device, from.size());
    const dim3 grid(covering(width, BLOCK_THREADS), height);
    trial::measure(device, repeats, to, [&] {
        lattice_kernel<<<grid, BLOCK_THREADS, 0, device.stream()>>>(from.data(), to.data(), height, width);
    });
}

constexpr int KEYS = 64;

__global__ void counts_kernel(int n, const unsigned* __restrict__ keys, unsigned* counts) {
    __shared__ unsigned own[KEYS];
    if (threadIdx.x < KEYS) own[threadIdx.x] = 0;
    __syncthreads();
#pragma unroll 4
    for (int i = thread_index(); i < n; i += gridDim.x * BLOCK_THREADS) {
        atomicAdd(&own[keys[i] % KEYS], 1);
    }
    __syncthreads();
    if (threadIdx.x < KEYS) atomicAdd(&counts[threadIdx.x], own[threadIdx.x]);
}

inline void counts(const Device& device, int repeats) {
    const int n = read_count("n");
    const auto keys = noise<unsigned>(device, n, 0);
    DeviceArray<unsigned> counts(device, KEYS);
    trial::measure(device, repeats, counts, [&] {
        enqueue_zero(device, counts);
        device.launch(counts_kernel, device.resident_grid(n), n, keys.data(), counts.data());
    });
}

// `call` takes CUB's scratch memory and its size.
template <class T, class Call>
void measure_cub(const Device& device, int repeats, const DeviceArray<T>& output, Call call) {
    size_t bytes = 0;
    CHECK(call(nullptr, bytes));
    const DeviceArray<char> scratch(device, bytes);
    trial::measure(device, repeats, output, [&] { CHECK(call(scratch.data(), bytes)); });
}

inline void reduce(const Device& device, int repeats) {
    const int n = read_count("n");
    const auto x = noise<float>(device, n, 0);
    const DeviceArray<float> total(device, 1);
    measure_cub(device, repeats, total, [&](void* scratch, size_t& bytes) {
        return cub::DeviceReduce::Sum(scratch, bytes, x.data(), total.data(), n, device.stream());
    });
}

inline void scan(const Device& device, int repeats) {
    const int n = read_count("n");
    const auto x = noise<unsigned>(device, n, 0);
    const DeviceArray<unsigned> sums(device, n);
    measure_cub(device, repeats, sums, [&](void* scratch, size_t& bytes) {
        return cub::DeviceScan::ExclusiveSum(scratch, bytes, x.data(), sums.data(), n, device.stream());
    });
}

struct IsOdd {
    __device__ bool operator()(unsigned value) const { return value & 1; }
};

inline void compact(const Device& device, int repeats) {
    const int n = read_count("n");
    const auto x = noise<unsigned>(device, n, 0);
    const DeviceArray<unsigned> kept(device, n), count(device, 1);
    measure_cub(device, repeats, kept, [&](void* scratch, size_t& bytes) {
        return cub::DeviceSelect::If(scratch, bytes, x.data(), kept.data(), count.data(), n, IsOdd{},
                                     device.stream());
    });
}

template <class Real>
struct Transcendental {
    __device__ Real operator()(Real x) const { return sin(x) + exp(x) + log(x); }
};

template <class Real>
void math(const Device& device, int repeats) {
    const auto x = noise<Real>(device, read_count("n"), 0, 1, 9);
    DeviceArray<Real> y(device, x.size());
    trial::measure(device, repeats, y, [&] { pipeline::enqueue_map<Transcendental>(device, y, x); });
}

__device__ inline float normal(float d) {
    const float k = 1 / (1 + 0.2316419f * fabsf(d));
    const float series =
        0.31938153f + k * (-0.35656378f + k * (1.7814779f + k * (-1.8212559f + k * 1.3302745f)));
    const float tail = 0.3989423f * expf(-0.5f * d * d) * (k * series);
    return d > 0 ? 1 - tail : tail;
}

__global__ void blackscholes_kernel(int n, const float* __restrict__ spot,
                                    const float* __restrict__ strike,
                                    const float* __restrict__ years, float* __restrict__ call,
                                    float* __restrict__ put) {
    constexpr float RATE = 0.02f, VOLATILITY = 0.3f;
    const int i = thread_index();
    if (i >= n) return;
    const float spread = VOLATILITY * sqrtf(years[i]);
    const float drift = years[i] * (RATE + 0.5f * VOLATILITY * VOLATILITY);
    const float d = (logf(spot[i] / strike[i]) + drift) / spread;
    const float near = normal(d), far = normal(d - spread);
    const float discounted = strike[i] * expf(-RATE * years[i]);
    call[i] = spot[i] * near - discounted * far;
    put[i] = discounted * (1 - far) - spot[i] * (1 - near);
}

inline void blackscholes(const Device& device, int repeats) {
    const int n = read_count("n");
    const auto spot = noise<float>(device, n, 0, 5, 30), strike = noise<float>(device, n, 1, 1, 100);
    const auto years = noise<float>(device, n, 2, 0.25, 10);
    const DeviceArray<float> call(device, n), put(device, n);
    trial::measure(device, repeats, call, [&] {
        device.launch(blackscholes_kernel, Device::covering_grid(n), n, spot.data(), strike.data(),
                      years.data(), call.data(), put.data());
    });
}

}  // namespace elementwise
