// BabelStream's kernels in double precision, each launched and waited for alone.
#pragma once

#include <numeric>

#include "pipeline.cuh"

namespace babelstream {

using Pack = pipeline::Pack<double>;

constexpr double START_X = 0.1, START_Y = 0.2, SCALAR = 0.4;

template <class Real>
struct Copy {
    __device__ Real operator()(Real x) const { return x; }
};

template <class Real>
struct Mul {
    __device__ Real operator()(Real x) const { return SCALAR * x; }
};

template <class Real>
struct Triad {
    __device__ Real operator()(Real x, Real y) const { return x + SCALAR * y; }
};

__global__ void fill(int n, double value, double* values) {
    grid_stride(n, [&](int i) { values[i] = value; });
}

__global__ void block_dots(int n, const double* __restrict__ x, const double* __restrict__ y,
                           double* __restrict__ dots) {
    const int whole_packs = n / Pack::SIZE;
    double sum = 0;
    grid_stride(whole_packs, [&](int pack) {
        const Pack left = Pack::load(x, pack), right = Pack::load(y, pack);
        for (int j = 0; j < Pack::SIZE; ++j) {
            sum += left.values[j] * right.values[j];
        }
    });
    if (const int leftover = whole_packs * Pack::SIZE + thread_index(); leftover < n) {
        sum += x[leftover] * y[leftover];
    }
    sum = block_sum(sum);
    if (threadIdx.x == 0) {
        dots[blockIdx.x] = sum;
    }
}

inline DeviceArray<double> filled(const Device& device, int n, double value) {
    DeviceArray<double> values(device, n);
    device.launch(fill, device.resident_grid(n), n, value, values.data());
    return values;
}

// `collect` is the host's share of each repeat.
template <class Collect>
double time_alone(const Device& device, int repeats, const Graph& graph, Collect collect) {
    return time_per_iteration(device, repeats, [&] {
        for (int repeat = 0; repeat < repeats; ++repeat) {
            graph();
            device.wait();
            collect();
        }
    });
}

template <template <class> class Operation, class... Inputs>
void measure_map(const Device& device, int repeats, int n, const Inputs&... inputs) {
    DeviceArray<double> output(device, n);
    const Graph graph(device, [&] { pipeline::enqueue_map<Operation>(device, output, inputs...); });
    const double microseconds = time_alone(device, repeats, graph, [] {});
    report("cuda-graph", microseconds, weighted_checksum(output.download()));
}

template <template <class> class Operation>
void unary(const Device& device, int repeats) {
    const int n = read_count("n");
    measure_map<Operation>(device, repeats, n, filled(device, n, START_X));
}

template <template <class> class Operation>
void binary(const Device& device, int repeats) {
    const int n = read_count("n");
    const auto x = filled(device, n, START_X), y = filled(device, n, START_Y);
    measure_map<Operation>(device, repeats, n, x, y);
}

// The host adds up the blocks' sums, which saves a second kernel and a copy.
inline void dot(const Device& device, int repeats) {
    const int n = read_count("n"), blocks = device.resident_grid(Pack::needed_for(n));
    const auto x = filled(device, n, START_X), y = filled(device, n, START_Y);
    const PinnedArray<double> dots(blocks);
    const Graph graph(device, [&] {
        device.launch(block_dots, blocks, n, x.data(), y.data(), dots.data());
    });
    double product = 0;
    const double microseconds = time_alone(device, repeats, graph, [&] {
        product = std::accumulate(dots.data(), dots.data() + blocks, 0.0);
    });
    report("cuda-graph", microseconds, product);
}

}  // namespace babelstream
