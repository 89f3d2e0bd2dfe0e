// NAS EP: a thread for each batch of pairs, which jumps ahead in the generator.
#pragma once

#include "input.cuh"
#include "kernels.cuh"
#include "measure.cuh"

namespace npb_ep {

constexpr uint64_t SEED = 271828183, MULTIPLIER = 1220703125, MODULUS = uint64_t{1} << 46;
constexpr int ANNULI = 10, PAIRS_PER_THREAD = 128;

struct Totals {
    double sx, sy;
    unsigned counts[ANNULI];
};

__device__ inline uint64_t state_after(uint64_t draws) {
    uint64_t state = SEED;
    for (uint64_t power = MULTIPLIER; draws > 0; draws /= 2, power = power * power % MODULUS) {
        if (draws % 2 == 1) {
            state = state * power % MODULUS;
        }
    }
    return state;
}

// Between -1 and 1.
__device__ inline double draw(uint64_t& state) {
    state = state * MULTIPLIER % MODULUS;
    return state * (2.0 / MODULUS) - 1;
}

__global__ void tally(Totals* totals) {
    __shared__ unsigned counts[ANNULI];
    if (threadIdx.x < ANNULI) {
        counts[threadIdx.x] = 0;
    }
    __syncthreads();

    uint64_t state = state_after(uint64_t{2} * PAIRS_PER_THREAD * thread_index());
    double sx = 0, sy = 0;
    for (int pair = 0; pair < PAIRS_PER_THREAD; ++pair) {
        const double x = draw(state);
        const double y = draw(state);
        if (const double square = x * x + y * y; square <= 1) {
            const double scale = sqrt(-2 * log(square) / square);
            atomicAdd(&counts[static_cast<int>(fmax(fabs(x * scale), fabs(y * scale)))], 1);
            sx += x * scale;
            sy += y * scale;
        }
    }

    add_block_sum(&totals->sx, sx);
    __syncthreads();
    add_block_sum(&totals->sy, sy);
    if (threadIdx.x < ANNULI) {
        atomicAdd(&totals->counts[threadIdx.x], counts[threadIdx.x]);
    }
}

inline void measure(const Device& device, int) {
    const int blocks = read_count("pairs") / (BLOCK_THREADS * PAIRS_PER_THREAD);
    DeviceArray<Totals> totals(device, 1);
    const Graph graph(device, [&] {
        enqueue_zero(device, totals);
        device.launch(tally, blocks, totals.data());
    });
    const double microseconds = time_per_iteration(device, 1, graph);
    const Totals result = totals.download().front();
    const std::vector<unsigned> counts(result.counts, result.counts + ANNULI);
    report("cuda-graph", microseconds, result.sx * result.sy * weighted_checksum(counts));
}

}  // namespace npb_ep
