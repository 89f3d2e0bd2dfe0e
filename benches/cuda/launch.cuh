// What one graph launch costs the host.
#pragma once

#include "measure.cuh"

namespace launch {

__global__ void do_nothing() {}

// The driver's own entry point, so that the runtime's wrapper is not part of the time.
inline auto find_driver_launch() {
    void* address = nullptr;
    CHECK(cudaGetDriverEntryPointByVersion("cuGraphLaunch", &address, CUDA_VERSION,
                                           cudaEnableDefault));
    if (address == nullptr) {
        throw std::runtime_error("the driver has no cuGraphLaunch");
    }
    return reinterpret_cast<decltype(&cuGraphLaunch)>(address);
}

inline void measure(const Device& device, int nodes) {
    constexpr int BATCHES = 51;
    constexpr int LAUNCHES_PER_BATCH = 200;

    const Graph chain(device, [&] {
        for (int node = 0; node < nodes; ++node) {
            device.launch(do_nothing, 1);
        }
    });
    const auto driver_launch = find_driver_launch();
    const auto launch_batch = [&] {
        for (int i = 0; i < LAUNCHES_PER_BATCH; ++i) {
            CHECK(driver_launch(chain.executable(), device.stream()));
        }
    };
    const double per_batch = median_microseconds(device, BATCHES, [] {}, launch_batch);
    report("cuGraphLaunch", per_batch / LAUNCHES_PER_BATCH, 0);
}

}  // namespace launch
