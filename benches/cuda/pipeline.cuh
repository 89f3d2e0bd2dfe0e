// Six elementwise kernels and a sum, beside a plain copy that shows what memory can deliver.
#pragma once

#include "input.cuh"
#include "kernels.cuh"
#include "measure.cuh"

namespace pipeline {

// Sixteen bytes per access keep enough loads in flight to saturate memory in either precision.
template <class Real>
struct alignas(16) Pack {
    static constexpr int SIZE = 16 / sizeof(Real);
    Real values[SIZE];

    static int needed_for(int n) { return (n + SIZE - 1) / SIZE; }

    __device__ static Pack load(const Real* array, int pack) {
        return reinterpret_cast<const Pack*>(array)[pack];
    }

    __device__ void store(Real* array, int pack) const {
        reinterpret_cast<Pack*>(array)[pack] = *this;
    }
};

template <class Real, class Operation, class... Packs>
__device__ Pack<Real> map_pack(Operation operation, Packs... inputs) {
    Pack<Real> result;
    for (int j = 0; j < Pack<Real>::SIZE; ++j) {
        result.values[j] = operation(inputs.values[j]...);
    }
    return result;
}

// output[i] = operation(inputs[i]...), with a thread per pack.
template <class Operation, class Real, class... Inputs>
__global__ void map(int n, Real* output, const Inputs*... inputs) {
    const Operation operation{};
    const int whole_packs = n / Pack<Real>::SIZE;
    const int pack = thread_index();
    if (pack < whole_packs) {
        map_pack<Real>(operation, Pack<Real>::load(inputs, pack)...).store(output, pack);
    } else if (pack == whole_packs) {
#pragma unroll 1
        for (int i = pack * Pack<Real>::SIZE; i < n; ++i) {
            output[i] = operation(inputs[i]...);
        }
    }
}

template <class Real>
__global__ void add_sum(int n, const Real* input, Real* total) {
    const int whole_packs = n / Pack<Real>::SIZE;
    Real sum = 0;
    grid_stride(whole_packs, [&](int pack) {
        const auto loaded = Pack<Real>::load(input, pack);
        for (const Real value : loaded.values) {
            sum += value;
        }
    });
    if (const int leftover = whole_packs * Pack<Real>::SIZE + thread_index(); leftover < n) {
        sum += input[leftover];
    }
    add_block_sum(total, sum);
}

template <class Real>
struct DoublePlusOne {
    __device__ Real operator()(Real x) const { return 2 * x + 1; }
};

template <class Real>
struct Square {
    __device__ Real operator()(Real x) const { return x * x; }
};

template <class Real>
struct Subtract {
    __device__ Real operator()(Real x, Real y) const { return x - y; }
};

template <class Real>
struct Halve {
    __device__ Real operator()(Real x) const { return Real(0.5) * x; }
};

template <class Real>
struct AtLeastOne {
    __device__ Real operator()(Real x) const { return fmax(x, Real(1)); }
};

template <class Real>
struct Add {
    __device__ Real operator()(Real x, Real y) const { return x + y; }
};

template <template <class> class Operation, class Real, class... Inputs>
void enqueue_map(const Device& device, DeviceArray<Real>& output,
                 const DeviceArray<Inputs>&... inputs) {
    const int n = output.size();
    device.launch(map<Operation<Real>, Real, Inputs...>,
                  Device::covering_grid(Pack<Real>::needed_for(n)), n, output.data(),
                  inputs.data()...);
}

template <class Real>
void measure_kernels(const Device& device, const DeviceArray<Real>& x, int iterations) {
    const int n = x.size();
    const int sum_blocks = device.resident_grid(Pack<Real>::needed_for(n));
    DeviceArray<Real> a(device, n), b(device, n), c(device, n), d(device, n), e(device, n);
    DeviceArray<Real> y(device, n);
    // A total per iteration, so that one launch zeroes them all.
    DeviceArray<Real> totals(device, iterations);

    const Graph graph(device, [&] {
        enqueue_zero(device, totals);
        for (int k = 0; k < iterations; ++k) {
            enqueue_map<DoublePlusOne>(device, a, x);
            enqueue_map<Square>(device, b, a);
            enqueue_map<Subtract>(device, c, b, x);
            enqueue_map<Halve>(device, d, c);
            enqueue_map<AtLeastOne>(device, e, d);
            enqueue_map<Add>(device, y, e, a);
            device.launch(add_sum<Real>, sum_blocks, n, y.data(), totals.data() + k);
        }
    });
    const double microseconds = time_per_iteration(device, iterations, totals, graph);
    report("cuda-graph", microseconds, totals.download().back());
}

template <class Real>
void measure_copy(const Device& device, const DeviceArray<Real>& x, int iterations) {
    DeviceArray<Real> y(device, x.size());
    const auto copy = [&] {
        for (int k = 0; k < iterations; ++k) {
            y.copy_from(x);
        }
    };
    report("copy", time_per_iteration(device, iterations, y, copy), 0);
}

template <class Real>
void measure(const Device& device, int iterations) {
    const DeviceArray<Real> x(device, read_array<Real>(read_count("n"), "x"));
    measure_kernels(device, x, iterations);
    measure_copy(device, x, iterations);
}

}  // namespace pipeline
