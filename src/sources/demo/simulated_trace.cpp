#include "sources/demo/simulated_trace.h"

namespace gpuwhy::sources {

KernelProfile simulated_trace(double communication, int rank, int ranks) {
  constexpr double kSeconds = 2;
  constexpr double kIdle = 0.02 * kSeconds;
  constexpr SmLayout kH100{132, 90};
  const double exposed = communication * kSeconds;
  const double compute = kSeconds - exposed - kIdle;
  KernelTotals totals{
      .time = {.compute = compute, .communication = exposed, .idle = kIdle, .overlapped_communication = exposed / 4},
      .idle = {{.cause = IdleCause::BetweenKernels, .seconds = kIdle}},
      .sms = kH100,
      .rank = rank,
      .world_size = ranks};
  const auto add = [&](const char* name, uint64_t calls, double seconds, const LaunchShape& launch) {
    KernelTime& time = totals.kernels.emplace_back(KernelTime{make_kernel(name), calls, seconds});
    time.occupancy.add(theoretical_occupancy(launch, kH100), seconds);
    time.sm_coverage.add(sm_coverage(launch, kH100), seconds);
  };
  add("ncclDevKernel_AllReduce_Sum_f32_RING_LL", 96, exposed * 5 / 4, {24, 0, 512, 96});
  add("nvjet_tst_256x128_64x4_1x2_h_bz_coopA_TNT", 1152, 0.68 * compute, {132, 213'000, 384, 168});
  add("flash_fwd_kernel", 192, 0.2 * compute, {2048, 65'536, 128, 255});
  add("vectorized_layer_norm_kernel", 384, 0.12 * compute, {16'384, 24, 128, 32});
  return KernelProfile(std::move(totals));
}

}  // namespace gpuwhy::sources
