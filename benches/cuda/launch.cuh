// What one launch costs the host.
#pragma once

#include "measure.cuh"

namespace launch {

// About as many bytes of arguments as a small real kernel has.
__global__ void do_nothing(float*, const float*, float, size_t) {}

// The driver's own entry point, so that the runtime's wrapper is not part of the time.
template <class Function>
Function* find_in_driver(const char* name) {
    void* address = nullptr;
    CHECK(cudaGetDriverEntryPointByVersion(name, &address, CUDA_VERSION, cudaEnableDefault));
    if (address == nullptr) {
        throw std::runtime_error(std::string("the driver has no ") + name);
    }
    return reinterpret_cast<Function*>(address);
}

template <class Launch>
void measure_host_time(const char* variant, const Device& device, Launch launch) {
    constexpr int BATCHES = 51;
    constexpr int LAUNCHES_PER_BATCH = 200;
    const auto launch_batch = [&] {
        for (int i = 0; i < LAUNCHES_PER_BATCH; ++i) {
            launch();
        }
    };
    const double per_batch = median_microseconds(device, BATCHES, [] {}, launch_batch);
    report(variant, per_batch / LAUNCHES_PER_BATCH, 0);
}

inline void measure(const Device& device, int nodes) {
    float* pointer = nullptr;
    float scalar = 0;
    size_t size = 0;
    const Graph chain(device, [&] {
        for (int node = 0; node < nodes; ++node) {
            device.launch(do_nothing, 1, pointer, pointer, scalar, size);
        }
    });
    const auto launch_graph = find_in_driver<decltype(cuGraphLaunch)>("cuGraphLaunch");
    measure_host_time("cuGraphLaunch", device,
                      [&] { CHECK(launch_graph(chain.executable(), device.stream())); });

    cudaFunction_t kernel;
    CHECK(cudaGetFuncBySymbol(&kernel, reinterpret_cast<const void*>(do_nothing)));
    void* arguments[] = {&pointer, &pointer, &scalar, &size};
    const auto launch_kernel = find_in_driver<decltype(cuLaunchKernel)>("cuLaunchKernel");
    measure_host_time("cuLaunchKernel", device, [&] {
        for (int node = 0; node < nodes; ++node) {
            CHECK(launch_kernel(kernel, 1, 1, 1, BLOCK_THREADS, 1, 1, 0, device.stream(), arguments,
                                nullptr));
        }
    });
}

}  // namespace launch
