// Times Thrust, CUB and hand-written stencils on the work of `cargo bench --bench algorithms -- gpu`,
// in the same way: events, L2 flushed before each run, the median of 7.
//
//     nvcc -O3 -std=c++17 -arch=native benches/algorithms/peers.cu -o peers && ./peers
#include <thrust/execution_policy.h>
#include <thrust/functional.h>
#include <thrust/iterator/zip_iterator.h>
#include <thrust/system/cuda/execution_policy.h>
#include <thrust/tabulate.h>
#include <thrust/transform.h>

#include <algorithm>
#include <cstdio>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>

#include "../../kernels/testing/evict.cu"

constexpr int LEN = 16384 * 16384, CUBE = 512, RUNS = 7, EVICTED = 200 << 20;

template <class T> struct Noise {
  __device__ T operator()(size_t i) const { return T(i * 2654435761u >> 13 & 127); }
};

template <class T> T* noise(size_t len) {
  T* data;
  cudaMalloc(&data, len * sizeof(T));
  thrust::tabulate(thrust::cuda::par, data, data + len, Noise<T>());
  return data;
}

template <class Work> void report(const char* name, Work work) {
  static uint4* evicted = nullptr;
  if (!evicted) cudaMalloc(&evicted, EVICTED), cudaMemset(evicted, 0, EVICTED);
  cudaEvent_t start, end;
  cudaEventCreate(&start), cudaEventCreate(&end);
  float times[RUNS];
  work();
  for (float& time : times) {
    evict<<<EVICTED / 16 / 1024, 1024>>>(evicted);
    cudaEventRecord(start), work(), cudaEventRecord(end);
    cudaEventSynchronize(end), cudaEventElapsedTime(&time, start, end);
  }
  if (cudaError_t error = cudaGetLastError()) printf("%s\n", cudaGetErrorString(error)), exit(1);
  std::sort(times, times + RUNS);
  printf("%-40s%10.1f us\n", name, times[RUNS / 2] * 1e3);
}

// Each thread marches through PLANES planes, and keeps the column's values in registers.
template <int PLANES> __global__ void stencil(double* __restrict__ next, const double* __restrict__ u) {
  const int k = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y * blockDim.y + threadIdx.y;
  if (k < 1 || k > CUBE - 2 || j < 1 || j > CUBE - 2) return;
  constexpr int PLANE = CUBE * CUBE;
  int at = (1 + blockIdx.z * PLANES) * PLANE + j * CUBE + k;
  double below = u[at - PLANE], centre = u[at];
#pragma unroll
  for (int i = 0; i < PLANES; i++, at += PLANE) {
    const double above = u[at + PLANE];
    next[at] = 0.4 * centre + 0.1 * (below + above + u[at - CUBE] + u[at + CUBE] + u[at - 1] + u[at + 1]);
    below = centre, centre = above;
  }
}

struct Sums {
  int a;
  unsigned b;
  __host__ __device__ Sums operator+(Sums other) const { return {a + other.a, b + other.b}; }
};

struct ToSums {
  __host__ __device__ Sums operator()(thrust::tuple<int, unsigned, unsigned char> item) const {
    return {thrust::get<0>(item), thrust::get<1>(item) + thrust::get<2>(item)};
  }
};

struct AddThree {
  __host__ __device__ int operator()(thrust::tuple<int, double, unsigned char> item) const {
    return int(thrust::get<0>(item) + thrust::get<1>(item) + thrust::get<2>(item));
  }
};

struct Product {
  __host__ __device__ float operator()(thrust::tuple<float, float> item) const {
    return thrust::get<0>(item) * thrust::get<1>(item);
  }
};

int main() {
  using thrust::make_zip_iterator, cub::DeviceReduce, cub::DeviceScan;
  using namespace thrust::placeholders;
  float *a = noise<float>(LEN), *b = noise<float>(LEN), *c = noise<float>(LEN);
  int *i = noise<int>(LEN), *out = noise<int>(LEN);
  double *d = noise<double>(LEN), *e = noise<double>(LEN);
  unsigned* u = noise<unsigned>(LEN);
  unsigned char* bytes = noise<unsigned char>(LEN);
  size_t room = 64 << 20;
  void* scratch = noise<char>(room);
  const auto policy = thrust::cuda::par_nosync;
  const auto three = make_zip_iterator(i, d, bytes);

  report("triad f32: Thrust", [&] { thrust::transform(policy, a, a + LEN, b, c, _1 + 3.0f * _2); });
  report("three types: Thrust", [&] { thrust::transform(policy, three, three + LEN, out, AddThree()); });
  // Like stridekit's, these bring their result to the host.
  Sums result;
  const auto fetch = [&] { cudaMemcpy(&result, c, sizeof result, cudaMemcpyDeviceToHost); };
  report("dot f32: CUB", [&] {
    DeviceReduce::TransformReduce(scratch, room, make_zip_iterator(a, b), c, LEN, thrust::plus<>(), Product(), 0.0f);
    fetch();
  });
  report("two sums: CUB", [&] {
    DeviceReduce::TransformReduce(scratch, room, make_zip_iterator(i, u, bytes), reinterpret_cast<Sums*>(c), LEN,
                                  thrust::plus<>(), ToSums(), Sums{0, 0});
    fetch();
  });
  report("scan i32: CUB", [&] { DeviceScan::InclusiveSum(scratch, room, i, out, LEN); });
  report("scan f64: CUB", [&] { DeviceScan::InclusiveSum(scratch, room, d, e, LEN); });
  const auto grid = [](int planes) { return dim3(CUBE / 64, CUBE / 4, (CUBE - 2) / planes); };
  report("stencil f64: by hand, one point", [&] { stencil<1><<<grid(1), dim3(64, 4)>>>(e, d); });
  report("stencil f64: by hand, marching", [&] { stencil<10><<<grid(10), dim3(64, 4)>>>(e, d); });
}
