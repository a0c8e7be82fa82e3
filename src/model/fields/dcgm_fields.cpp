#include "model/fields/dcgm_fields.h"

#include <algorithm>
#include <array>
#include <map>
#include <string>

#include "base/text.h"
#include "base/units.h"

namespace gpuwhy::inline model {
namespace {

using enum Metric;

// Names, ids and units are those of dcgm_fields.h and dcgm_fields.cpp in DCGM.
// clang-format off
constexpr auto kFields = std::to_array<DcgmField>({
    {Utilization, 203, 0.01, "GPUTL", "gpu_utilization", "DCGM_FI_DEV_GPU_UTIL", "DCGM_FI_DEV_GPU_UTIL_RATIO"},
    {Utilization, kDcgmEngineActive, 1, "GRACT", "gr_engine_active", "DCGM_FI_PROF_GR_ENGINE_ACTIVE", "DCGM_FI_PROF_GR_ENGINE_UTIL_RATIO"},
    {MemoryBusy, 204, 0.01, "MCUTL", "mem_copy_utilization", "DCGM_FI_DEV_MEM_COPY_UTIL"},
    {Encoder, 206, 0.01, "ECUTL", "enc_utilization", "DCGM_FI_DEV_ENC_UTIL"},
    {Decoder, 207, 0.01, "DCUTL", "dec_utilization", "DCGM_FI_DEV_DEC_UTIL"},
    {SmActive, 1002, 1, "SMACT", "sm_active", "DCGM_FI_PROF_SM_ACTIVE", "DCGM_FI_PROF_SM_UTIL_RATIO"},
    {SmOccupancy, 1003, 1, "SMOCC", "sm_occupancy", "DCGM_FI_PROF_SM_OCCUPANCY", "DCGM_FI_PROF_SM_OCCUPANCY_RATIO"},
    {TensorActive, 1004, 1, "TENSO", "tensor_active", "DCGM_FI_PROF_PIPE_TENSOR_ACTIVE", "DCGM_FI_PROF_TENSOR_UTIL_RATIO"},
    {DramActive, 1005, 1, "DRAMA", "dram_active", "DCGM_FI_PROF_DRAM_ACTIVE", "DCGM_FI_PROF_DRAM_UTIL_RATIO"},
    {Fp64Active, 1006, 1, "FP64A", "fp64_active", "DCGM_FI_PROF_PIPE_FP64_ACTIVE", "DCGM_FI_PROF_FP64_UTIL_RATIO"},
    {Fp32Active, 1007, 1, "FP32A", "fp32_active", "DCGM_FI_PROF_PIPE_FP32_ACTIVE", "DCGM_FI_PROF_FP32_UTIL_RATIO"},
    {Fp16Active, 1008, 1, "FP16A", "fp16_active", "DCGM_FI_PROF_PIPE_FP16_ACTIVE", "DCGM_FI_PROF_FP16_UTIL_RATIO"},
    {MemoryTotal, 250, kMiB, "FBTTL", "fb_total", "DCGM_FI_DEV_FB_TOTAL"},
    {MemoryFree, 251, kMiB, "FBFRE", "fb_free", "DCGM_FI_DEV_FB_FREE"},
    {MemoryUsed, 252, kMiB, "FBUSD", "fb_used", "DCGM_FI_DEV_FB_USED"},
    {MemoryReserved, 253, kMiB, "FBRSV", "fb_resv", "DCGM_FI_DEV_FB_RESERVED"},
    {Bar1Used, 92, kMiB, "B1USE", "bar1_used", "DCGM_FI_DEV_BAR1_USED"},
    {Power, 155, 1, "POWER", "power_usage", "DCGM_FI_DEV_POWER_USAGE", "DCGM_FI_DEV_BOARD_POWER_WATTS"},
    {Power, 157, 1, "POWINST", "power_usage_instant", "DCGM_FI_DEV_POWER_USAGE_INSTANT", "DCGM_FI_DEV_BOARD_POWER_RAW_WATTS"},
    {PowerInstant, 157, 1, "POWINST", "power_usage_instant", "DCGM_FI_DEV_POWER_USAGE_INSTANT", "DCGM_FI_DEV_BOARD_POWER_RAW_WATTS"},
    {Energy, 156, 1e-3, "TOTEC", "total_energy_consumption", "DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION"},
    {PowerLimit, 164, 1, "EPLMT", "enforced_power_limit", "DCGM_FI_DEV_ENFORCED_POWER_LIMIT", "DCGM_FI_DEV_BOARD_POWER_LIMIT_ENFORCED_WATTS"},
    {PowerLimit, 160, 1, "PMLMT", "power_management_limit", "DCGM_FI_DEV_POWER_MGMT_LIMIT", "DCGM_FI_DEV_BOARD_POWER_LIMIT_REQUESTED_WATTS"},
    {PowerSetLimit, 160, 1, "PMLMT", "power_management_limit", "DCGM_FI_DEV_POWER_MGMT_LIMIT", "DCGM_FI_DEV_BOARD_POWER_LIMIT_REQUESTED_WATTS"},
    {PowerMinLimit, 161, 1, "PMMIN", "power_management_limit_min", "DCGM_FI_DEV_POWER_MGMT_LIMIT_MIN", "DCGM_FI_DEV_BOARD_POWER_LIMIT_MIN_WATTS"},
    {PowerMaxLimit, 162, 1, "PMMAX", "power_management_limit_max", "DCGM_FI_DEV_POWER_MGMT_LIMIT_MAX", "DCGM_FI_DEV_BOARD_POWER_LIMIT_MAX_WATTS"},
    {PowerDefaultLimit, 163, 1, "PMDEF", "power_management_limit_default", "DCGM_FI_DEV_POWER_MGMT_LIMIT_DEF", "DCGM_FI_DEV_BOARD_POWER_LIMIT_DEFAULT_WATTS"},
    {Temperature, 150, 1, "TMPTR", "gpu_temp", "DCGM_FI_DEV_GPU_TEMP", "DCGM_FI_DEV_GPU_TEMP_CELSIUS"},
    {MemoryTemperature, 140, 1, "MMTMP", "memory_temp", "DCGM_FI_DEV_MEMORY_TEMP", "DCGM_FI_DEV_MEMORY_TEMP_CELSIUS"},
    {TemperatureHeadroom, 153, 1, "GTLIMIT", "gpu_temp_tlimit", "DCGM_FI_DEV_GPU_TEMP_LIMIT", "DCGM_FI_DEV_GPU_TEMP_MARGIN_CELSIUS"},
    {Fan, 191, 0.01, "FANSP", "fan_speed", "DCGM_FI_DEV_FAN_SPEED"},
    {PerformanceState, 190, 1, "PSTAT", "pstate", "DCGM_FI_DEV_PSTATE", "DCGM_FI_DEV_GPU_PSTATE"},
    {SmClock, 100, 1e6, "SMCLK", "sm_clock", "DCGM_FI_DEV_SM_CLOCK"},
    {MemoryClock, 101, 1e6, "MMCLK", "memory_clock", "DCGM_FI_DEV_MEM_CLOCK"},
    {VideoClock, 102, 1e6, "VICLK", "video_clock", "DCGM_FI_DEV_VIDEO_CLOCK"},
    {ApplicationClock, 110, 1e6, "SACLK", "sm_app_clock", "DCGM_FI_DEV_APP_SM_CLOCK"},
    {SmClockMax, 113, 1e6, "SMMAX", "sm_max_clock", "DCGM_FI_DEV_MAX_SM_CLOCK"},
    {MemoryClockMax, 114, 1e6, "MMMAX", "memory_max_clock", "DCGM_FI_DEV_MAX_MEM_CLOCK"},
    {PowerThrottled, 240, 1e-9, "PVIOL", "power_violation", "DCGM_FI_DEV_POWER_VIOLATION"},
    {ThermalThrottled, 241, 1e-9, "TVIOL", "thermal_violation", "DCGM_FI_DEV_THERMAL_VIOLATION"},
    {PcieTx, 1009, 1, "PCITX", "pcie_tx_bytes", "DCGM_FI_PROF_PCIE_TX_BYTES"},
    {PcieRx, 1010, 1, "PCIRX", "pcie_rx_bytes", "DCGM_FI_PROF_PCIE_RX_BYTES"},
    {NvlinkTx, 1011, 1, "NVLTX", "nvlink_tx_bytes", "DCGM_FI_PROF_NVLINK_TX_BYTES"},
    {NvlinkRx, 1012, 1, "NVLRX", "nvlink_rx_bytes", "DCGM_FI_PROF_NVLINK_RX_BYTES"},
    {PcieReplays, 202, 1, "RPCTR", "pcie_replay_counter", "DCGM_FI_DEV_PCIE_REPLAY_COUNTER", "DCGM_FI_DEV_PCIE_REPLAY_TOTAL"},
    {PcieGenerationMax, 235, 1, "PCIMG", "pcie_max_link_gen", "DCGM_FI_DEV_PCIE_MAX_LINK_GEN"},
    {PcieWidthMax, 236, 1, "PCIMW", "pcie_max_link_width", "DCGM_FI_DEV_PCIE_MAX_LINK_WIDTH"},
    {PcieGeneration, 237, 1, "PCILG", "pcie_link_gen", "DCGM_FI_DEV_PCIE_LINK_GEN"},
    {PcieWidth, 238, 1, "PCILW", "pcie_link_width", "DCGM_FI_DEV_PCIE_LINK_WIDTH"},
    {EccCorrected, 310, 1, "ESVTL", "ecc_sbe_volatile_total", "DCGM_FI_DEV_ECC_SBE_VOL_TOTAL"},
    {EccUncorrected, 311, 1, "EDVTL", "ecc_dbe_volatile_total", "DCGM_FI_DEV_ECC_DBE_VOL_TOTAL"},
    {EccCorrectedLifetime, 312, 1, "ESATL", "ecc_sbe_aggregate_total", "DCGM_FI_DEV_ECC_SBE_AGG_TOTAL"},
    {EccUncorrectedLifetime, 313, 1, "EDATL", "ecc_dbe_aggregate_total", "DCGM_FI_DEV_ECC_DBE_AGG_TOTAL"},
    {RemappedUncorrectable, 393, 1, "URMPS", "uncorrectable_remapped_rows", "DCGM_FI_DEV_UNCORRECTABLE_REMAPPED_ROWS", "DCGM_FI_DEV_ROW_REMAP_UNCORRECTABLE_TOTAL"},
    {RemappedCorrectable, 394, 1, "CRMPS", "correctable_remapped_rows", "DCGM_FI_DEV_CORRECTABLE_REMAPPED_ROWS", "DCGM_FI_DEV_ROW_REMAP_CORRECTABLE_TOTAL"},
    {RemapFailed, 395, 1, "RRF", "row_remap_failure", "DCGM_FI_DEV_ROW_REMAP_FAILURE", "DCGM_FI_DEV_ROW_REMAP_FAILED"},
    {RemapPending, 396, 1, "RRP", "row_remap_pending", "DCGM_FI_DEV_ROW_REMAP_PENDING"},
    {std::nullopt, kDcgmThrottleReasons, 1, "DVCCTR", "current_clocks_event_reasons", "DCGM_FI_DEV_CLOCK_THROTTLE_REASONS", "DCGM_FI_DEV_CLOCKS_EVENT_REASONS"},
    {std::nullopt, kDcgmLastXid, 1, "XIDER", "xid_errors", "DCGM_FI_DEV_XID_ERRORS", "DCGM_FI_DEV_XID_ERROR"},
});
// clang-format on

}  // namespace

std::span<const DcgmField> dcgm_fields() { return kFields; }

const DcgmField* dcgm_field_for(Metric metric) {
  const auto* found = std::ranges::find_if(kFields, [&](const DcgmField& field) { return field.metric == metric; });
  return found == kFields.end() ? nullptr : found;
}

const DcgmField* dcgm_field_named(std::string_view name) {
  static const auto by_name = [] {
    std::map<std::string, const DcgmField*> fields;
    for (const DcgmField& field : kFields) {
      fields.emplace(lowercase(field.name), &field);
      fields.emplace(std::string("dcgm_").append(field.tag), &field);
      if (!field.other_name.empty()) fields.emplace(lowercase(field.other_name), &field);
    }
    return fields;
  }();
  const auto found = by_name.find(lowercase(name));
  return found == by_name.end() ? nullptr : found->second;
}

const DcgmField* dcgm_field_in_dmon(std::string_view short_name) {
  const std::string wanted = lowercase(short_name);
  const auto* found =
      std::ranges::find_if(kFields, [&](const DcgmField& field) { return lowercase(field.short_name) == wanted; });
  return found == kFields.end() ? nullptr : found;
}

bool is_per_instance(const DcgmField& field) {
  constexpr std::array kOwn{Utilization,  MemoryBusy, Encoder,        Decoder,    SmActive,   SmOccupancy,
                            TensorActive, DramActive, Fp64Active,     Fp32Active, Fp16Active, MemoryTotal,
                            MemoryFree,   MemoryUsed, MemoryReserved, Bar1Used};
  return field.metric && std::ranges::count(kOwn, *field.metric) > 0;
}

std::optional<Absence> dcgm_blank(double value) {
  // After each come its codes for "not found", "not supported" and "no permission".
  for (const double blank : {double{0x7FFFFFF0}, 0x1p47}) {
    if (value >= blank && value <= blank + 3) return value == blank + 3 ? Absence::Denied : Absence::Unsupported;
  }
  // A double cannot tell the 64-bit codes apart.
  return value > 9e18 ? std::optional(Absence::Unsupported) : std::nullopt;
}

}  // namespace gpuwhy::inline model
