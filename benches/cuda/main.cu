// CUDA C++ baselines: each workload with a kernel per step, and with NVIDIA's libraries.
//
//     nvcc -O3 -std=c++17 -arch=sm_90 -ccbin g++ main.cu -o baselines -lcublas -lcusparse

#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>

#include "babelstream.cuh"
#include "cg.cuh"
#include "elementwise.cuh"
#include "jacobi.cuh"
#include "launch.cuh"
#include "multigrid.cuh"
#include "npb_cg.cuh"
#include "npb_ep.cuh"
#include "npb_mg.cuh"
#include "pipeline.cuh"
#include "tiled.cuh"
#include "transfer.cuh"
#include "wave.cuh"

constexpr char USAGE[] = R"(usage: baselines WORKLOAD f64|f32 ITERATIONS

WORKLOAD          binary standard input, native byte order
jacobi, cg, pcg   MATRIX, b[n]
multigrid         u64 levels, a MATRIX for each, then for each but the last its restriction and
                  prolongation as a BARE MATRIX, then b[n]
npb-cg            BARE MATRIX, f64 shift
npb-mg            u64 side, f64 smoother[3], f64 v[side^3]
wave              u64 side, u64 source_row, u64 period, f32 decay[side^2], f32 gain[side^2]
pipeline          u64 n, x[n]
launch            none; ITERATIONS is the number of kernels in a launch
upload, download  none; ITERATIONS is the number of bytes
any other         u64 n; the precision is the workload's own

MATRIX is u64 n, u64 nnz, u32 row[n+1], u32 col[nnz], u32 diag[n], val[nnz]. A BARE one has no diag.

Prints one line per variant: VARIANT MEDIAN_US CHECKSUM PEAK_DEVICE_BYTES
)";

using Workload = void (*)(const Device&, int iterations);

template <class Real>
Workload find_workload(const std::string& name) {
    if (name == "jacobi") return jacobi::measure<Real>;
    if (name == "cg") return cg::measure<Real, cg::Preconditioner::None>;
    if (name == "pcg") return cg::measure<Real, cg::Preconditioner::Diagonal>;
    if (name == "pipeline") return pipeline::measure<Real>;
    if (name == "launch") return launch::measure;
    if (name == "upload") return transfer::measure<cudaMemcpyHostToDevice>;
    if (name == "download") return transfer::measure<cudaMemcpyDeviceToHost>;
    if (name == "transpose") return tiled::transpose;
    if (name == "matmul") return tiled::matmul;
    if (name == "spmv") return tiled::spmv;
    if (name == "histogram") return tiled::histogram;
    if (name == "nbody") return tiled::nbody;
    if (name == "stencil3d") return elementwise::stencil3d;
    if (name == "redblack") return elementwise::redblack;
    if (name == "lattice") return elementwise::lattice;
    if (name == "counts") return elementwise::counts;
    if (name == "reduce") return elementwise::reduce;
    if (name == "scan") return elementwise::scan;
    if (name == "compact") return elementwise::compact;
    if (name == "blackscholes") return elementwise::blackscholes;
    if (name == "math-f32") return elementwise::math<float>;
    if (name == "math-f64") return elementwise::math<double>;
    if (name == "babelstream-copy") return babelstream::unary<babelstream::Copy>;
    if (name == "babelstream-mul") return babelstream::unary<babelstream::Mul>;
    if (name == "babelstream-add") return babelstream::binary<pipeline::Add>;
    if (name == "babelstream-triad") return babelstream::binary<babelstream::Triad>;
    if (name == "babelstream-dot") return babelstream::dot;
    if (name == "npb-cg") return npb_cg::measure;
    if (name == "npb-mg") return npb_mg::measure;
    if (name == "npb-ep") return npb_ep::measure;
    if (name == "multigrid") return multigrid::measure;
    if (name == "wave") return wave::measure;
    throw std::invalid_argument("unknown workload '" + name + "'");
}

Workload parse_workload(const std::string& name, const std::string& real) {
    if (real == "f64") return find_workload<double>(name);
    if (real == "f32") return find_workload<float>(name);
    throw std::invalid_argument("unknown precision '" + real + "'");
}

int parse_iterations(const std::string& text) {
    const char* end = text.data() + text.size();
    int iterations = 0;
    const auto parsed = std::from_chars(text.data(), end, iterations);
    if (parsed.ptr != end || iterations < 1 || iterations > MAX_COUNT) {
        throw std::invalid_argument("ITERATIONS is '" + text + "', outside 1 to " +
                                    std::to_string(MAX_COUNT));
    }
    return iterations;
}

int main(int argc, char** argv) {
    try {
        if (argc != 4) {
            throw std::invalid_argument("expected three arguments");
        }
        const Workload workload = parse_workload(argv[1], argv[2]);
        const int iterations = parse_iterations(argv[3]);
        workload(Device(), iterations);
        return EXIT_SUCCESS;
    } catch (const std::invalid_argument& error) {
        std::fprintf(stderr, "baselines: %s\n\n%s", error.what(), USAGE);
    } catch (const std::exception& error) {
        std::fprintf(stderr, "baselines: %s\n", error.what());
    }
    return EXIT_FAILURE;
}
