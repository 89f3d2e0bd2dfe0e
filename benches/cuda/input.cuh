// Binary standard input, in native byte order.
#pragma once

#include <cstdint>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <vector>

// Kernels and libraries index with `int`; this leaves room for one grid stride past the end.
constexpr int MAX_COUNT = 2'000'000'000;

template <class T>
std::vector<T> read_array(size_t size, const std::string& name) {
    std::vector<T> values(size);
    if (std::fread(values.data(), sizeof(T), size, stdin) != size) {
        throw std::runtime_error("standard input ends before the end of " + name);
    }
    return values;
}

inline int read_count(const std::string& name) {
    const uint64_t count = read_array<uint64_t>(1, name).front();
    if (count == 0 || count > MAX_COUNT) {
        throw std::runtime_error(name + " is " + std::to_string(count) + ", outside 1 to " +
                                 std::to_string(MAX_COUNT));
    }
    return static_cast<int>(count);
}
