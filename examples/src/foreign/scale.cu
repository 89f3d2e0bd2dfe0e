// nvcc -ptx -arch=compute_75 scale.cu
extern "C" __global__ void scale(size_t count, double factor, double* values) {
    const size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
    if (i < count) {
        values[i] *= factor;
    }
}
