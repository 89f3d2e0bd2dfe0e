// NAS MG: V-cycles on periodic cubes without ghost cells, with a thread for each point.
#pragma once

#include "cg_kernels.cuh"
#include "trial.cuh"

namespace npb_mg {

const dim3 BLOCK(32, 4, 2);

struct Smoother {
    double centre, face, edge;
};

// The sums over a point, and over its neighbours across faces, edges and corners.
struct Shells {
    double centre, faces, edges, corners;
};

struct Point {
    int z, y, x;

    __device__ static Point own() {
        return {static_cast<int>(blockIdx.z * blockDim.z + threadIdx.z),
                static_cast<int>(blockIdx.y * blockDim.y + threadIdx.y),
                static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x)};
    }

    // Sides are powers of two.
    __device__ bool is_inside(int side) const { return (z | y | x) < side; }

    __device__ int index(int side) const {
        const int mask = side - 1;
        return ((z & mask) * side + (y & mask)) * side + (x & mask);
    }
};

// The compiler drops the loads of a shell that the caller does not use.
__device__ __forceinline__ Shells shells(const double* __restrict__ grid, int side, Point p) {
    // Negative zero is the identity of addition, so the first of each sum is free.
    double sums[4] = {-0.0, -0.0, -0.0, -0.0};
#pragma unroll
    for (int k = 0; k < 27; ++k) {
        const int dz = k / 9 - 1, dy = k / 3 % 3 - 1, dx = k % 3 - 1;
        sums[dz * dz + dy * dy + dx * dx] += grid[Point{p.z + dz, p.y + dy, p.x + dx}.index(side)];
    }
    return {sums[0], sums[1], sums[2], sums[3]};
}

// r = v - A u, where `r` may be `v`.
__global__ void residual(int side, const double* __restrict__ u, const double* v, double* r) {
    if (const Point p = Point::own(); p.is_inside(side)) {
        const Shells s = shells(u, side, p);
        const double product = -8.0 / 3 * s.centre + 1.0 / 6 * s.edges + 1.0 / 12 * s.corners;
        r[p.index(side)] = v[p.index(side)] - product;
    }
}

enum class Mode { Set, Add };

template <Mode mode>
__device__ void store(double& to, double value) {
    to = mode == Mode::Add ? to + value : value;
}

template <Mode mode>
__global__ void smooth(int side, Smoother weights, const double* __restrict__ r,
                       double* __restrict__ u) {
    if (const Point p = Point::own(); p.is_inside(side)) {
        const Shells s = shells(r, side, p);
        store<mode>(u[p.index(side)],
                    weights.centre * s.centre + weights.face * s.faces + weights.edge * s.edges);
    }
}

// `side` is the coarse grid's, whose point k lies on the fine point 2k + 1.
__global__ void coarsen(int side, const double* __restrict__ fine, double* __restrict__ coarse) {
    if (const Point p = Point::own(); p.is_inside(side)) {
        const Shells s = shells(fine, 2 * side, {2 * p.z + 1, 2 * p.y + 1, 2 * p.x + 1});
        coarse[p.index(side)] = s.centre / 2 + s.faces / 4 + s.edges / 8 + s.corners / 16;
    }
}

// `side` is the fine grid's. Along each axis the two coarse points may be one and the same.
template <Mode mode>
__global__ void interpolate(int side, const double* __restrict__ coarse,
                            double* __restrict__ fine) {
    if (const Point p = Point::own(); p.is_inside(side)) {
        double sum = -0.0;
#pragma unroll
        for (int k = 0; k < 8; ++k) {
            const Point near{(p.z - k / 4) >> 1, (p.y - k / 2 % 2) >> 1, (p.x - k % 2) >> 1};
            sum += coarse[near.index(side >> 1)];
        }
        store<mode>(fine[p.index(side)], sum / 8);
    }
}

struct Level {
    int side;
    DeviceArray<double> u, r;

    Level(const Device& device, int side)
        : side(side), u(device, size_t(side) * side * side), r(device, u.size()) {}

    // With a thread for each point, and the side as the first argument.
    template <class Kernel, class... Arguments>
    void launch(const Device& device, Kernel kernel, Arguments... arguments) const {
        using trial::covering;
        const dim3 grid(covering(side, BLOCK.x), covering(side, BLOCK.y), covering(side, BLOCK.z));
        device.launch_shaped(kernel, grid, BLOCK, side, arguments...);
    }
};

// `levels` starts with the finest, whose right-hand side is `v`.
inline void enqueue_v_cycle(const Device& device, const std::vector<Level>& levels,
                            Smoother smoother, const double* v) {
    const int coarsest = levels.size() - 1;
    for (int k = 1; k <= coarsest; ++k) {
        levels[k].launch(device, coarsen, levels[k - 1].r.data(), levels[k].r.data());
    }
    const Level& bottom = levels[coarsest];
    bottom.launch(device, smooth<Mode::Set>, smoother, bottom.r.data(), bottom.u.data());
    for (int k = coarsest - 1; k >= 0; --k) {
        const Level& level = levels[k];
        double *const u = level.u.data(), *const r = level.r.data();
        if (k == 0) {
            level.launch(device, interpolate<Mode::Add>, levels[k + 1].u.data(), u);
            level.launch(device, residual, u, v, r);
        } else {
            level.launch(device, interpolate<Mode::Set>, levels[k + 1].u.data(), u);
            level.launch(device, residual, u, r, r);
        }
        level.launch(device, smooth<Mode::Add>, smoother, r, u);
    }
}

inline void measure(const Device& device, int iterations) {
    const int side = read_count("side"), points = side * side * side;
    const Smoother smoother = read_array<Smoother>(1, "smoother").front();
    const DeviceArray<double> v(device, read_array<double>(points, "v"));
    DeviceArray<double> squares(device, 1);
    std::vector<Level> levels;
    for (int level_side = side; level_side >= 2; level_side /= 2) {
        levels.emplace_back(device, level_side);
    }

    Level& top = levels.front();
    const Graph graph(device, [&] {
        enqueue_zero(device, squares);
        enqueue_zero(device, top.u);
        top.launch(device, residual, top.u.data(), v.data(), top.r.data());
        for (int iteration = 0; iteration < iterations; ++iteration) {
            enqueue_v_cycle(device, levels, smoother, v.data());
            top.launch(device, residual, top.u.data(), v.data(), top.r.data());
        }
        device.launch(cg::add_dot<double>, device.resident_grid(points), points, top.r.data(),
                      top.r.data(), squares.data());
    });
    const double microseconds = time_per_iteration(device, 1, graph);
    report("cuda-graph", microseconds, std::sqrt(squares.download().front() / points));
}

}  // namespace npb_mg
