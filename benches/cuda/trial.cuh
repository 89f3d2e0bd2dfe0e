// What the single-kernel workloads share: the inputs of benches/src/trials.rs, and their timing.
#pragma once

#include "input.cuh"
#include "measure.cuh"

namespace trial {

__host__ __device__ inline unsigned hash(size_t index, unsigned stream) {
    unsigned mixed = ((static_cast<unsigned>(index) ^ stream << 28) + 1) * 0x9e3779b1u;
    mixed = (mixed ^ mixed >> 15) * 0x85ebca6bu;
    return mixed ^ mixed >> 13;
}

template <class T>
__global__ void make(T* values, size_t size, unsigned stream, double start, double end) {
    if (const size_t i = blockIdx.x * size_t{BLOCK_THREADS} + threadIdx.x; i < size) {
        const unsigned bits = hash(i, stream);
        if constexpr (std::is_integral_v<T>) {
            values[i] = bits;
        } else {
            values[i] = start + (end - start) * (bits >> 8) / (1 << 24);
        }
    }
}

// Integers get all their bits, and floats lie between `start` and `end`.
template <class T>
DeviceArray<T> noise(const Device& device, size_t size, unsigned stream, double start = 0,
                     double end = 1) {
    DeviceArray<T> values(device, size);
    device.launch(make<T>, Device::covering_grid(size), values.data(), size, stream, start, end);
    return values;
}

inline unsigned covering(int items, int each) { return (items + each - 1) / each; }

// Times `repeats` calls of `enqueue` as one graph. The checksum is of their first run.
template <class T, class Enqueue>
void measure(const Device& device, int repeats, const DeviceArray<T>& output, Enqueue enqueue) {
    const Graph graph(device, [&] {
        for (int repeat = 0; repeat < repeats; ++repeat) {
            enqueue();
        }
        CHECK(cudaGetLastError());
    });
    const double checksum = magnitude_checksum(output.download());
    report("cuda", time_per_iteration(device, repeats, graph), checksum);
}

}  // namespace trial
