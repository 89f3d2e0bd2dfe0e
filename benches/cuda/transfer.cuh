// Copies between pinned host memory and the GPU.
#pragma once

#include "measure.cuh"

namespace transfer {

template <cudaMemcpyKind direction>
void measure(const Device& device, int bytes) {
    constexpr int SAMPLES = 21;
    const PinnedArray<char> on_host(bytes);
    const DeviceArray<char> on_device(device, bytes);

    void* from = on_host.data();
    void* to = on_device.data();
    if (direction == cudaMemcpyDeviceToHost) {
        std::swap(from, to);
    }
    const auto copy_and_wait = [&] {
        CHECK(cudaMemcpyAsync(to, from, bytes, direction, device.stream()));
        device.wait();
    };
    report("cudaMemcpyAsync", median_microseconds(device, SAMPLES, [] {}, copy_and_wait), 0);
}

}  // namespace transfer
