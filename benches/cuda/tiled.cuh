// The kernels of benches/src/tiled.rs.
#pragma once

#include "kernels.cuh"
#include "trial.cuh"

namespace tiled {

using trial::covering;
using trial::noise;

constexpr int SIDE = 32;

__global__ void transpose_kernel(const float* __restrict__ from, float* __restrict__ to, int height,
                                 int width) {
    __shared__ float tile[SIDE][SIDE + 1];
    const int top = blockIdx.y * SIDE, left = blockIdx.x * SIDE, x = threadIdx.x;
#pragma unroll
    for (int round = 0; round < SIDE; round += BLOCK_THREADS / SIDE) {
        const int y = round + threadIdx.y;
        tile[y][x] = left + y < width && top + x < height ? from[(left + y) * height + top + x] : 0;
    }
    __syncthreads();
#pragma unroll
    for (int round = 0; round < SIDE; round += BLOCK_THREADS / SIDE) {
        const int y = round + threadIdx.y;
        if (top + y < height && left + x < width) {
            to[(top + y) * width + left + x] = tile[x][y];
        }
    }
}

inline void transpose(const Device& device, int repeats) {
    const int height = read_count("n"), width = height + 32;
    const auto from = noise<float>(device, size_t(height) * width, 0);
    const DeviceArray<float> to(device, from.size());
    const dim3 grid(covering(width, SIDE), covering(height, SIDE)), block(SIDE, BLOCK_THREADS / SIDE);
    trial::measure(device, repeats, to, [&] {
        transpose_kernel<<<grid, block, 0, device.stream()>>>(from.data(), to.data(), height, width);
    });
}

constexpr int TILE_HEIGHT = 128, TILE_WIDTH = 64, ROWS = 8, COLUMNS = 4, DEPTH = 16;

__global__ void __launch_bounds__(BLOCK_THREADS)
    matmul_kernel(const float* __restrict__ a, const float* __restrict__ b,
                  float* __restrict__ product, int height, int depth, int width) {
    __shared__ __align__(16) float left[TILE_HEIGHT][DEPTH + 4], right[DEPTH][TILE_WIDTH];
    const int item = threadIdx.x, row = blockIdx.y * TILE_HEIGHT, column = blockIdx.x * TILE_WIDTH;
    const int top = item / (TILE_WIDTH / COLUMNS) * ROWS, first = item % (TILE_WIDTH / COLUMNS) * COLUMNS;
    float sums[ROWS][COLUMNS] = {};
    for (int step = 0; step < depth; step += DEPTH) {
#pragma unroll
        for (int round = 0; round < TILE_HEIGHT; round += BLOCK_THREADS / DEPTH) {
            const int y = round + item / DEPTH, k = item % DEPTH;
            left[y][k] = row + y < height && step + k < depth ? a[(row + y) * depth + step + k] : 0;
        }
#pragma unroll
        for (int round = 0; round < DEPTH; round += BLOCK_THREADS / TILE_WIDTH) {
            const int k = round + item / TILE_WIDTH, x = item % TILE_WIDTH;
            right[k][x] = step + k < depth && column + x < width ? b[(step + k) * width + column + x] : 0;
        }
        __syncthreads();
#pragma unroll
        for (int k = 0; k < DEPTH; ++k) {
            for (int y = 0; y < ROWS; ++y) {
                for (int x = 0; x < COLUMNS; ++x) {
                    sums[y][x] += left[top + y][k] * right[k][first + x];
                }
            }
        }
        __syncthreads();
    }
    for (int y = 0; y < ROWS; ++y) {
        for (int x = 0; x < COLUMNS; ++x) {
            if (row + top + y < height && column + first + x < width) {
                product[(row + top + y) * width + column + first + x] = sums[y][x];
            }
        }
    }
}

inline void matmul(const Device& device, int repeats) {
    const int height = read_count("n"), depth = height + 16, width = height + 64;
    const auto a = noise<float>(device, size_t(height) * depth, 0);
    const auto b = noise<float>(device, size_t(depth) * width, 1);
    const DeviceArray<float> product(device, size_t(height) * width);
    const dim3 grid(covering(width, TILE_WIDTH), covering(height, TILE_HEIGHT));
    trial::measure(device, repeats, product, [&] {
        matmul_kernel<<<grid, BLOCK_THREADS, 0, device.stream()>>>(a.data(), b.data(), product.data(),
                                                                   height, depth, width);
    });
}

__global__ void spmv_kernel(int n, const int* __restrict__ row, const int* __restrict__ col,
                            const double* __restrict__ val, const double* __restrict__ x,
                            double* __restrict__ y) {
    const int i = (blockIdx.x * BLOCK_THREADS + threadIdx.x) / 32, lane = threadIdx.x % 32;
    if (i >= n) return;
    double sum = 0;
    for (int k = row[i] + lane, end = row[i + 1]; k < end; k += 32) {
        sum += val[k] * x[col[k]];
    }
    for (int distance = 16; distance > 0; distance /= 2) {
        sum += __shfl_xor_sync(~0u, sum, distance);
    }
    if (lane == 0) y[i] = sum;
}

inline void spmv(const Device& device, int repeats) {
    const int n = read_count("n");
    std::vector<int> starts{0}, columns;
    for (int i = 0; i < n; ++i) {
        for (int k = 0, count = 16 + trial::hash(i, 0) % 64; k < count; ++k) {
            columns.push_back((i + 3 * k) % n);
        }
        starts.push_back(columns.size());
    }
    const DeviceArray<int> row(device, starts), col(device, columns);
    const auto val = noise<double>(device, col.size(), 1), x = noise<double>(device, n, 2);
    const DeviceArray<double> y(device, n);
    trial::measure(device, repeats, y, [&] {
        device.launch(spmv_kernel, Device::covering_grid(32 * size_t(n)), n, row.data(), col.data(),
                      val.data(), x.data(), y.data());
    });
}

constexpr int BINS = BLOCK_THREADS, PACKETS_PER_BLOCK = 4096;

__global__ void histogram_kernel(int n, const uint4* __restrict__ packets, unsigned* bins) {
    __shared__ unsigned own[BINS];
    own[threadIdx.x] = 0;
    __syncthreads();
    const int first = blockIdx.x * PACKETS_PER_BLOCK, end = min(n, first + PACKETS_PER_BLOCK);
    for (int k = first + threadIdx.x; k < end; k += BLOCK_THREADS) {
        const uint4 packet = packets[k];
        for (const unsigned word : {packet.x, packet.y, packet.z, packet.w}) {
            for (int shift = 0; shift < 32; shift += 8) {
                atomicAdd(&own[word >> shift & 255], 1);
            }
        }
    }
    __syncthreads();
    atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
}

inline void histogram(const Device& device, int repeats) {
    const int n = read_count("n");
    const auto words = noise<unsigned>(device, 4 * size_t(n), 0);
    DeviceArray<unsigned> bins(device, BINS);
    trial::measure(device, repeats, bins, [&] {
        enqueue_zero(device, bins);
        device.launch(histogram_kernel, covering(n, PACKETS_PER_BLOCK), n,
                      reinterpret_cast<const uint4*>(words.data()), bins.data());
    });
}

__global__ void nbody_kernel(int n, const float4* __restrict__ bodies, float4* __restrict__ pulls) {
    __shared__ float4 others[BLOCK_THREADS];
    const auto body = [&](int k) { return k < n ? bodies[k] : float4{}; };
    const int i = blockIdx.x * BLOCK_THREADS + threadIdx.x;
    const float4 own = body(i);
    float4 pull{};
    for (int first = 0; first < n; first += BLOCK_THREADS) {
        others[threadIdx.x] = body(first + threadIdx.x);
        __syncthreads();
#pragma unroll 16
        for (const float4 other : others) {
            const float x = other.x - own.x, y = other.y - own.y, z = other.z - own.z;
            float inverse;
            asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(0.01f + x * x + y * y + z * z));
            const float strength = other.w * inverse * (inverse * inverse);
            pull.x += x * strength, pull.y += y * strength, pull.z += z * strength;
        }
        __syncthreads();
    }
    if (i < n) pulls[i] = pull;
}

inline void nbody(const Device& device, int repeats) {
    const int n = read_count("n");
    const auto bodies = noise<float>(device, 4 * size_t(n), 0);
    const DeviceArray<float> pulls(device, bodies.size());
    trial::measure(device, repeats, pulls, [&] {
        device.launch(nbody_kernel, Device::covering_grid(n), n,
                      reinterpret_cast<const float4*>(bodies.data()),
                      reinterpret_cast<float4*>(pulls.data()));
    });
}

}  // namespace tiled
