// FDTD on a Yee grid: a kernel for both magnetic fields, and one for the electric field and source.
#pragma once

#include "trial.cuh"

namespace wave {

constexpr float COURANT = 0.5f, TAU = 6.2831853f;
const dim3 BLOCK(64, BLOCK_THREADS / 64);

__global__ void update_magnetic(int side, const float* __restrict__ ez, float* __restrict__ hx,
                                float* __restrict__ hy) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < side - 1 && y < side - 1) {
        const int at = y * side + x;
        hx[at] -= COURANT * (ez[at + side] - ez[at]);
        hy[at] += COURANT * (ez[at + 1] - ez[at]);
    }
}

__global__ void update_electric(int side, int source_row, float current,
                                const float* __restrict__ decay, const float* __restrict__ gain,
                                const float* __restrict__ hx, const float* __restrict__ hy,
                                float* __restrict__ ez) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x > 0 && y > 0 && x < side - 1 && y < side - 1) {
        const int at = y * side + x;
        const float curl = (hy[at] - hy[at - 1]) - (hx[at] - hx[at - side]);
        ez[at] = decay[at] * ez[at] + gain[at] * (curl + (y == source_row ? current : 0.0f));
    }
}

inline void measure(const Device& device, int steps) {
    const int side = read_count("side");
    const int source_row = read_count("source_row");
    const int period = read_count("period");
    const size_t cells = size_t(side) * side;
    const DeviceArray<float> decay(device, read_array<float>(cells, "decay"));
    const DeviceArray<float> gain(device, read_array<float>(cells, "gain"));
    DeviceArray<float> ez(device, cells), hx(device, cells), hy(device, cells);

    const dim3 grid(trial::covering(side - 1, BLOCK.x), trial::covering(side - 1, BLOCK.y));
    const Graph graph(device, [&] {
        for (int step = 0; step < steps; ++step) {
            const float current = std::sin(TAU * (step % period) / period);
            device.launch_shaped(update_magnetic, grid, BLOCK, side, ez.data(), hx.data(),
                                 hy.data());
            device.launch_shaped(update_electric, grid, BLOCK, side, source_row, current,
                                 decay.data(), gain.data(), hx.data(), hy.data(), ez.data());
        }
    });
    const auto reset = [&] {
        ez.clear();
        hx.clear();
        hy.clear();
    };
    const double microseconds = time_after(device, reset, graph) / steps;
    report("cuda-graph", microseconds, magnitude_checksum(ez.download()));
}

}  // namespace wave
