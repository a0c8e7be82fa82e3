// Prints how many blocks fit an SM, by the CUDA toolkit's own calculator.
// Each line of input is: major minor threads-per-SM shared-bytes-per-SM threads registers shared-bytes

#include <cuda_occupancy.h>

#include <iostream>

int main() {
  cudaOccDeviceProp gpu;
  cudaOccFuncAttributes kernel;
  int threads = 0;
  size_t shared = 0;
  while (std::cin >> gpu.computeMajor >> gpu.computeMinor >> gpu.maxThreadsPerMultiprocessor >>
         gpu.sharedMemPerMultiprocessor >> threads >> kernel.numRegs >> shared) {
    gpu.maxThreadsPerBlock = kernel.maxThreadsPerBlock = 1024;
    gpu.regsPerBlock = gpu.regsPerMultiprocessor = 65536;
    gpu.warpSize = 32;
    gpu.numSms = 1;
    gpu.sharedMemPerBlock = 49152;
    gpu.reservedSharedMemPerBlock = gpu.computeMajor >= 8 ? 1024 : 0;
    gpu.sharedMemPerBlockOptin = gpu.sharedMemPerMultiprocessor - gpu.reservedSharedMemPerBlock;
    kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
    kernel.maxDynamicSharedSizeBytes = gpu.sharedMemPerBlockOptin;
    const cudaOccDeviceState state;
    cudaOccResult result{};
    if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &gpu, &kernel, &state, threads, shared) != CUDA_OCC_SUCCESS)
      return 1;
    std::cout << result.activeBlocksPerMultiprocessor << '\n';
  }
}
