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
