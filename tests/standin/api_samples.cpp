// Utilization, both as the newest slot and as the driver's rings of samples.
#include <algorithm>
#include <array>

#include "driver.h"
#include "reply.h"

namespace standin {
namespace {

struct Ring {
  std::string_view reading;
  double rate;  // samples a second
  std::int64_t kept;
  double scale;
  bool works_with_mig;
};

constexpr Ring utilization_ring(std::string_view reading) {
  return {.reading = reading, .rate = slots_per_second, .kept = slots_kept, .scale = 1, .works_with_mig = false};
}

// Indexed by NVML's sampling type.
constexpr std::array rings{
    Ring{.reading = "power_w", .rate = 50, .kept = 120, .scale = 1000, .works_with_mig = true},
    utilization_ring("utilization"),
    utilization_ring("memory_busy"),
    utilization_ring("encoder"),
    utilization_ring("decoder"),
};

std::optional<double> newest_slot(const Timeline& gpu, std::string_view reading) {
  const std::int64_t slot = gpu.newest_tick(slots_per_second);
  return gpu.mig_enabled() ? std::nullopt : gpu.mean_of_ticks(reading, slots_per_second, slot, slot);
}

Status codec_call(std::string_view function, const Device* device, std::string_view reading, std::uint32_t* out,
                  std::uint32_t* period_us) {
  return device_call(function, device, [&](const Timeline& gpu) {
    const Status status = reply(newest_slot(gpu, reading), out);
    return status == Status::ok ? reply(1e6 / slots_per_second, period_us) : status;
  });
}

Status read_ring(const Timeline& gpu, const Ring& ring, std::uint64_t seen_us, std::uint32_t& count, Sample* out) {
  if (gpu.phase().rings == Rings::unsupported || !gpu.current(ring.reading) ||
      (gpu.mig_enabled() && !ring.works_with_mig)) {
    return Status::not_supported;
  }
  std::int64_t tick = gpu.first_unseen_tick(ring.rate, ring.kept, seen_us);
  const auto unseen = static_cast<std::uint32_t>(gpu.newest_tick(ring.rate) + 1 - tick);
  if (unseen == 0 || gpu.phase().rings == Rings::empty) {
    return Status::not_found;
  }
  if (out == nullptr) {
    count = unseen;
    return Status::ok;
  }
  count = std::min(count, unseen);
  for (const double value : gpu.tick_means(ring.reading, ring.rate, tick, count)) {
    *out++ = {.time_us = gpu.tick_stamp_us(tick++, ring.rate), .value = union_of_u32(to_u32(value * ring.scale))};
  }
  return Status::ok;
}

}  // namespace

extern "C" {

Status nvmlDeviceGetUtilizationRates(const Device* device, Utilization* out) {
  return device_call(__func__, device, [&](const Timeline& gpu) {
    if (out == nullptr) {
      return Status::invalid_argument;
    }
    const Status status = reply(newest_slot(gpu, "utilization"), &out->gpu);
    return status == Status::ok ? reply(newest_slot(gpu, "memory_busy"), &out->memory) : status;
  });
}

Status nvmlDeviceGetEncoderUtilization(const Device* device, std::uint32_t* out, std::uint32_t* period_us) {
  return codec_call(__func__, device, "encoder", out, period_us);
}

Status nvmlDeviceGetDecoderUtilization(const Device* device, std::uint32_t* out, std::uint32_t* period_us) {
  return codec_call(__func__, device, "decoder", out, period_us);
}

Status nvmlDeviceGetSamples(const Device* device, std::uint32_t type, std::uint64_t seen_us, ValueType* value_type,
                            std::uint32_t* count, Sample* out) {
  return device_call(__func__, device, [&](const Timeline& gpu) {
    if (value_type == nullptr || count == nullptr || (out != nullptr && *count == 0)) {
      return Status::invalid_argument;
    }
    if (type >= rings.size()) {
      return Status::not_supported;
    }
    *value_type = ValueType::u32;
    return read_ring(gpu, rings.at(type), seen_us, *count, out);
  });
}

}  // extern "C"
}  // namespace standin
