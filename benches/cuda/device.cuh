// Owning wrappers for a stream, device memory and a captured graph.
#pragma once

#include <algorithm>
#include <memory>
#include <type_traits>
#include <vector>

#include "check.cuh"

template <auto destroy>
struct Destroy {
    template <class T>
    void operator()(T* handle) const {
        destroy(handle);
    }
};

template <class Handle, auto destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy<destroy>>;

constexpr int BLOCK_THREADS = 256;
constexpr int BLOCKS_PER_MULTIPROCESSOR = 8;

// The GPU and the one stream that carries all work, so nothing needs further ordering.
class Device {
public:
    Device() {
        CHECK(cudaDeviceGetAttribute(&multiprocessors_, cudaDevAttrMultiProcessorCount, 0));
        cudaStream_t stream;
        CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
        stream_.reset(stream);
    }

    cudaStream_t stream() const { return stream_.get(); }

    void wait() const { CHECK(cudaStreamSynchronize(stream())); }

    // A thread per item: best where items differ in latency, as sparse rows do.
    static int covering_grid(size_t items) {
        return static_cast<int>((items + BLOCK_THREADS - 1) / BLOCK_THREADS);
    }

    // No more blocks than run at once, which keeps the work done once per block small.
    int resident_grid(size_t items) const {
        return std::min(covering_grid(items), multiprocessors_ * BLOCKS_PER_MULTIPROCESSOR);
    }

    template <class... Parameters, class... Arguments>
    void launch(void (*kernel)(Parameters...), int blocks, Arguments... arguments) const {
        launch_shaped(kernel, blocks, BLOCK_THREADS, arguments...);
    }

    template <class... Parameters, class... Arguments>
    void launch_shaped(void (*kernel)(Parameters...), dim3 blocks, dim3 threads,
                       Arguments... arguments) const {
        cudaLaunchConfig_t config{};
        config.gridDim = blocks;
        config.blockDim = threads;
        config.stream = stream();
        CHECK(cudaLaunchKernelEx(&config, kernel, arguments...));
    }

private:
    int multiprocessors_ = 0;
    Owned<cudaStream_t, cudaStreamDestroy> stream_;
};

// The bytes in all `DeviceArray`s.
struct Footprint {
    static inline size_t now = 0;
    static inline size_t peak = 0;

    static void grow(size_t bytes) {
        now += bytes;
        peak = std::max(peak, now);
    }

    struct Free {
        size_t bytes;

        void operator()(void* data) const {
            cudaFree(data);
            now -= bytes;
        }
    };
};

template <class T>
class DeviceArray {
public:
    DeviceArray(const Device& device, size_t size)
        : device_(device), size_(size), data_(nullptr, Footprint::Free{size * sizeof(T)}) {
        T* data;
        CHECK(cudaMalloc(&data, bytes()));
        data_.reset(data);
        Footprint::grow(bytes());
        clear();
    }

    DeviceArray(const Device& device, const std::vector<T>& values)
        : DeviceArray(device, values.size()) {
        transfer(data(), values.data(), cudaMemcpyHostToDevice);
        device_.wait();
    }

    T* data() const { return data_.get(); }
    size_t size() const { return size_; }

    void clear() { CHECK(cudaMemsetAsync(data(), 0, bytes(), device_.stream())); }

    void copy_from(const DeviceArray& source) {
        transfer(data(), source.data(), cudaMemcpyDeviceToDevice);
    }

    std::vector<T> download() const {
        std::vector<T> values(size_);
        transfer(values.data(), data(), cudaMemcpyDeviceToHost);
        device_.wait();
        return values;
    }

private:
    size_t bytes() const { return size_ * sizeof(T); }

    void transfer(T* to, const T* from, cudaMemcpyKind kind) const {
        CHECK(cudaMemcpyAsync(to, from, bytes(), kind, device_.stream()));
    }

    const Device& device_;
    size_t size_;
    std::unique_ptr<T, Footprint::Free> data_;
};

// Host memory that kernels can write, so that a small result needs no copy.
template <class T>
class PinnedArray {
public:
    explicit PinnedArray(size_t size) {
        T* data;
        CHECK(cudaMallocHost(&data, size * sizeof(T)));
        data_.reset(data);
    }

    T* data() const { return data_.get(); }

private:
    Owned<T*, cudaFreeHost> data_;
};

// The work that `enqueue` puts on the stream, as a graph. Calling it launches the graph.
class Graph {
public:
    template <class Enqueue>
    Graph(const Device& device, Enqueue enqueue) : device_(device) {
        // Libraries load kernels and allocate on first use, which a capture may forbid.
        enqueue();
        device.wait();

        CHECK(cudaStreamBeginCapture(device.stream(), cudaStreamCaptureModeGlobal));
        enqueue();
        cudaGraph_t captured;
        CHECK(cudaStreamEndCapture(device.stream(), &captured));
        graph_.reset(captured);

        cudaGraphExec_t executable;
        CHECK(cudaGraphInstantiate(&executable, captured));
        executable_.reset(executable);
    }

    cudaGraphExec_t executable() const { return executable_.get(); }

    void operator()() const { CHECK(cudaGraphLaunch(executable(), device_.stream())); }

private:
    const Device& device_;
    Owned<cudaGraph_t, cudaGraphDestroy> graph_;
    Owned<cudaGraphExec_t, cudaGraphExecDestroy> executable_;
};
