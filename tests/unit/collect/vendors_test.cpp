#include <gtest/gtest.h>

#include "collect/amd/gpu_metrics.h"
#include "collect/drm/fdinfo.h"
#include "collect/drm/rest.h"
#include "machine/pick/allocation.h"

namespace gpuwhy {
namespace {

using collect::amd::decode_gpu_metrics;
using collect::amd::Field;

void put(std::string& table, size_t offset, uint64_t value, size_t width) {
  table.resize(std::max(table.size(), offset + width));
  for (size_t i = 0; i < width; ++i) table[offset + i] = static_cast<char>(value >> (8 * i));
}

std::string unfilled_table(size_t size, uint64_t format, uint64_t content) {
  std::string table(size, '\xff');
  put(table, 0, size | format << 16 | content << 24, 4);
  return table;
}

void append_attribute(std::string& table, uint64_t id, uint64_t type, uint64_t unit,
                      std::initializer_list<uint64_t> values) {
  put(table, table.size(), values.size() | id << 10 | type << 20 | unit << 24, 8);
  for (const uint64_t value : values) put(table, table.size(), value, size_t{1} << (type / 2));
  put(table, 0, table.size(), 2);
  ++table[4];
}

std::string described_table() {
  std::string table = unfilled_table(8, 1, 9);
  put(table, 4, 0, 4);
  append_attribute(table, 500, 0, 0, {1, 2, 3});  // not known, and it leaves the rest unaligned
  append_attribute(table, 3, 2, 3, {612});
  append_attribute(table, 33, 2, 1, {2100, 1900, 0xffff});
  append_attribute(table, 37, 2, 2, {55});  // the memory clock's ID with a temperature's unit
  append_attribute(table, 9, 6, 0, {uint64_t{1} << 40});
  return table;
}

// The offsets are those of the kernel's structures.
TEST(GpuMetrics, FindsTheFieldsOfEachInstinctVersion) {
  struct Version {
    size_t content, size, energy, busy_sum, memory_clock, memory_heat;
  };
  for (const Version& version : {Version{4, 288, 24, 56, 280, 0},
                                 {5, 360, 88, 120, 352, 0},
                                 {6, 1664, 16, 68, 304, 52},
                                 {7, 2208, 24, 76, 336, 60},
                                 {8, 3872, 24, 76, 336, 60}}) {
    std::string table = unfilled_table(version.size, 1, version.content);
    put(table, version.energy, uint64_t{3} << 16, 8);
    put(table, version.busy_sum, 70000, 4);
    put(table, version.memory_clock, 1300, 2);
    if (version.memory_heat != 0) put(table, version.memory_heat, 9, 4);
    const auto metrics = decode_gpu_metrics(table).value();
    EXPECT_EQ(metrics[Field::Joules], 3);
    EXPECT_EQ(metrics[Field::BusySum], 70000);
    EXPECT_EQ(metrics[Field::MemoryClockMhz], 1300);
    EXPECT_EQ(metrics[Field::MemoryHeatPeriods] == 9, version.memory_heat != 0);
    EXPECT_FALSE(metrics[Field::Watts]);
  }
}

TEST(GpuMetrics, ObeysTheDescriptors) {
  const auto metrics = decode_gpu_metrics(described_table()).value();
  EXPECT_EQ(metrics[Field::Watts], 612);
  EXPECT_EQ(metrics[Field::ClockMhz], 2000);
  EXPECT_EQ(metrics[Field::Periods], 1099511627776.0);
  EXPECT_FALSE(metrics[Field::MemoryClockMhz]);
}

TEST(GpuMetrics, RefusesATableThatIsCutOrOfAnotherSize) {
  const std::string whole = described_table();
  for (size_t size = 0; size < whole.size(); ++size) {
    std::string cut = whole.substr(0, size);
    EXPECT_FALSE(decode_gpu_metrics(cut)) << size;
    if (size >= 2) put(cut, 0, size, 2);
    EXPECT_FALSE(decode_gpu_metrics(cut)) << size;
  }
  EXPECT_FALSE(decode_gpu_metrics(unfilled_table(128, 1, 3)));
}

TEST(Fdinfo, TakesEachRegionOnceAndCyclesForNoMemory) {
  const auto client = collect::drm::parse_fdinfo(
      "pos:\t0\ndrm-client-id:\t7\ndrm-total-vram0:\t3 MiB\ndrm-resident-vram0:\t2048 KiB\ndrm-total-vram1:\t4096\n"
      "drm-cycles-ccs:\t10\ndrm-total-cycles-ccs:\t40\ndrm-engine-capacity-ccs:\t4\ndrm-engine-render:\t99 ns\n");
  const collect::drm::Fdinfo found = client.value_or(collect::drm::Fdinfo{});
  EXPECT_EQ(found.device_bytes, (2 << 20) + 4096);
  EXPECT_FALSE(found.system_bytes);
  EXPECT_EQ(found.engines.at(collect::drm::Engine::Compute).clock, 40U);
  EXPECT_EQ(found.engines.at(collect::drm::Engine::Compute).capacity, 4);
  EXPECT_EQ(found.engines.at(collect::drm::Engine::Render).busy, 99U);
  EXPECT_FALSE(collect::drm::parse_fdinfo("pos:\t0\nflags:\t02\n"));
}

// The seconds of the first minute in which a GPU with a 5 s timer is left unread.
std::vector<int> rests(bool idle, int used_from = 60) {
  collect::drm::RestPolicy policy;
  std::vector<int> seconds;
  for (int second = 0; second < 60; ++second) {
    const Time now{std::chrono::seconds(second)};
    const bool used = second >= used_from;
    if (policy.is_resting(now, used ? 1 : 0)) {
      seconds.push_back(second);
    } else {
      policy.consider(now, idle && !used ? std::optional<Duration>(5s) : std::nullopt, 0);
    }
  }
  return seconds;
}

TEST(RestPolicy, LeavesAnIdleGpuAloneOnceForLongerThanItsTimer) {
  EXPECT_EQ(rests(true), (std::vector{13, 14, 15, 16, 17, 18}));
  EXPECT_EQ(rests(true, 15), (std::vector{13, 14}));
  EXPECT_TRUE(rests(false).empty());
}

TEST(Allocation, HipCountsWithinRocrsList) {
  std::vector<diagnose::GpuStatus> gpus;
  for (const char* number : {"0", "1", "2", "3"})
    gpus.push_back({.gpu = share({.kind = EntityKind::Gpu, .vendor = "amd", .details = {{"rocm_index", number}}})});
  machine::JobEnvironment environment{.variable = "ROCR_VISIBLE_DEVICES", .visible = "3,1,2", .hip_visible = "0,2"};
  EXPECT_EQ(machine::allocated_gpus(gpus, environment).value(), (std::set<size_t>{2, 3}));
  EXPECT_EQ(machine::variable_to_set(gpus, environment), "HIP_VISIBLE_DEVICES");
  EXPECT_EQ(machine::job_number(gpus, 3, environment), 0U);
  environment.hip_visible = "3";
  EXPECT_FALSE(machine::allocated_gpus(gpus, environment));
  environment.visible.reset();
  EXPECT_EQ(machine::allocated_gpus(gpus, environment).value(), (std::set<size_t>{3}));
}

}  // namespace
}  // namespace gpuwhy
