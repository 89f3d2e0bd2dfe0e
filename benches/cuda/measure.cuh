// Timing, and the one line of output per variant.
#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <vector>

#include "device.cuh"

// The median time of `timed` over `samples` calls, after one warm-up. Each starts on an idle GPU.
template <class Prepare, class Timed>
double median_microseconds(const Device& device, int samples, Prepare prepare, Timed timed) {
    using Clock = std::chrono::steady_clock;
    std::vector<double> times;
    for (int sample = 0; sample <= samples; ++sample) {
        prepare();
        device.wait();
        const auto start = Clock::now();
        timed();
        times.push_back(std::chrono::duration<double, std::micro>(Clock::now() - start).count());
    }
    device.wait();
    std::sort(times.begin() + 1, times.end());
    return times[1 + samples / 2];
}

// Wall clock of `run`, launch and final wait included, each time after `reset`.
template <class Reset, class Run>
double time_after(const Device& device, Reset reset, const Run& run) {
    constexpr int SAMPLES = 7;
    const auto run_and_wait = [&] {
        run();
        device.wait();
    };
    return median_microseconds(device, SAMPLES, reset, run_and_wait);
}

// `output` is zeroed before each run.
template <class Real, class Run>
double time_per_iteration(const Device& device, int iterations, DeviceArray<Real>& output,
                          const Run& run) {
    return time_after(device, [&] { output.clear(); }, run) / iterations;
}

// The same for a run that needs nothing reset.
template <class Run>
double time_per_iteration(const Device& device, int iterations, const Run& run) {
    return time_after(device, [] {}, run) / iterations;
}

inline void report(const char* variant, double microseconds, double checksum) {
    std::printf("%s %.17g %.17g %zu\n", variant, microseconds, checksum, Footprint::peak);
    std::fflush(stdout);
}

// Weighted by position, so that misplaced values show.
template <class Real>
double weighted_checksum(const std::vector<Real>& values) {
    double sum = 0;
    for (size_t i = 0; i < values.size(); ++i) {
        sum += static_cast<double>(values[i]) * (1 + i % 7);
    }
    return sum;
}

// Of a field whose values would cancel.
template <class Real>
double magnitude_checksum(std::vector<Real> values) {
    if constexpr (std::is_signed_v<Real>) {
        for (Real& value : values) {
            value = std::abs(value);
        }
    }
    return weighted_checksum(values);
}

// Times and reports a variant that leaves its solution in `x`.
template <class Real, class Run>
void measure_solver(const char* variant, const Device& device, int iterations,
                    DeviceArray<Real>& x, const Run& run) {
    const double microseconds = time_per_iteration(device, iterations, x, run);
    report(variant, microseconds, weighted_checksum(x.download()));
}
