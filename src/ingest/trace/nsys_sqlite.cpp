#include "base/safe_text.h"
#include "base/text.h"
#include "ingest/trace/database.h"
#include "ingest/trace/readers.h"
#include "os/file.h"

namespace gpuwhy::ingest::trace {
namespace {

using Row = Database::Row;
using Take = std::function<void(const Row&)>;

constexpr size_t kLargestInMemory = size_t{1} << 30;
constexpr size_t kMostStrings = 4'000'000;
constexpr size_t kLongestLabel = 100;

// Nsight packs a machine, a process and a thread into one number.
uint32_t process_in(int64_t global_id) { return static_cast<uint32_t>(global_id >> 24) & 0xFFFFFF; }
uint32_t thread_in(int64_t global_id) { return static_cast<uint32_t>(global_id) & 0xFFFFFF; }

// PyTorch's emit_nvtx() numbers each range: "aten::view, seq = 12, op_id = 314290".
std::string_view without_numbering(std::string_view range) {
  return range.substr(0, std::min({range.find(", seq = "), range.find(", op_id = "), range.find(", sizes = ")}));
}

// The numbers are those of ENUM_CUDA_MEMCPY_OPER; the last of each is a move of managed memory.
WorkKind kind_of_copy(int64_t kind) {
  if (kind == 1 || kind == 3 || kind == 11) return WorkKind::CopyToGpu;
  return kind == 2 || kind == 4 || kind == 12 ? WorkKind::CopyFromGpu : WorkKind::OtherCopy;
}

// SQLite takes the missing end of a page for zeros, and does not complain.
bool ends_within_a_page(size_t size) {
  constexpr size_t kSmallestPage = 512;
  return size % kSmallestPage != 0;
}

class NsysReader {
 public:
  NsysReader(const Database& database, Trace& trace, bool is_cut)
      : database_(database), trace_(trace), is_damaged_(is_cut) {}

  Result<> read() {
    read_descriptions();
    read_kernels();
    read_graphs();
    read_copies();
    read_host();
    if (trace_.device_events == 0) return fail("{} {}", trace_.name, why_no_gpu_events());
    for (auto& [index, device] : trace_.devices) {
      if (const auto known = gpus_.find(index); known != gpus_.end()) std::tie(device.name, device.sms) = known->second;
    }
    if (whole_until_ < kLatestTime) keep_what_is_whole();
    if (is_damaged_)
      trace_.notes.push_back(
          sprint("{} is cut short or damaged. The figures are for the rows that are whole.", base_name(trace_.name)));
    return {};
  }

 private:
  std::string why_no_gpu_events() const {
    if (is_damaged_) return "is cut short or damaged, and none of its kernels can be read. Export it again";
    if (!database_.has_table("StringIds")) return "is an SQLite database, but not an export from Nsight Systems";
    return "has no GPU events. The job may not have used a GPU while it was traced; or profile it again with "
           "nsys profile --trace=cuda,nvtx";
  }

  // The rows that one table lacks would look like idle time between those of the others.
  void keep_what_is_whole() {
    std::map<NameId, KernelSum> sums;
    size_t left = 0;
    for (auto& [index, device] : trace_.devices) {
      for (const DeviceEvent& event : device.events) {
        if (event.kind != WorkKind::Kernel) continue;
        KernelSum& sum = sums[event.name];
        sum = {event.name, sum.calls + 1, std::min(sum.time + (event.end - event.start), kLatestTime - 1)};
      }
      std::erase_if(device.events, [&](const DeviceEvent& event) { return event.start > whole_until_; });
      left += device.events.size();
    }
    if (left > 0) return;
    for (const auto& [name, sum] : sums) trace_.sums.push_back(sum);
  }

  bool read(const char* table, std::initializer_list<const char*> columns, const Take& take) {
    const bool is_whole = database_.read(table, columns, take).has_value();
    is_damaged_ = is_damaged_ || !is_whole;
    return is_whole;
  }

  // Nsight writes these in about the order of their times.
  void read_work(const char* table, std::initializer_list<const char*> columns, const Take& take) {
    const size_t left_out = trace_.beyond_limits;
    latest_start_ = 0;
    if (!read(table, columns, take) || trace_.beyond_limits > left_out)
      whole_until_ = std::min(whole_until_, latest_start_);
  }

  NameId name_of(int64_t string_id) const {
    const auto known = strings_.find(string_id);
    return known == strings_.end() ? 0 : known->second;
  }

  void read_descriptions() {
    read("StringIds", {"id", "value"}, [&](const Row& row) {
      if (strings_.size() < kMostStrings) strings_[row[0]] = trace_.names.id_of(without_numbering(row.text(1)));
    });
    read("TARGET_INFO_SESSION_START_TIME", {"utcEpochNs"}, [&](const Row& row) {
      if (row[0] > 0 && row[0] < kLatestTime) trace_.epoch = row[0];
    });
    read("TARGET_INFO_SYSTEM_ENV", {"name", "value"}, [&](const Row& row) {
      if (row.text(0) == "Hostname") trace_.host = shortened(row.text(1), kLongestLabel);
    });
    read("TARGET_INFO_GPU", {"id", "name", "smCount", "computeMajor", "computeMinor"}, [&](const Row& row) {
      const SmLayout sms{clamped<int>(row[2]), 10 * clamped<uint8_t>(row[3]) + clamped<uint8_t>(row[4])};
      if (gpus_.size() < kMostDevices) gpus_[clamped<int>(row[0])] = {shortened(row.text(1), kLongestLabel), sms};
    });
    // Each process numbers the GPUs that it can see from 0.
    read("TARGET_INFO_CUDA_DEVICE", {"pid", "cudaId", "gpuId"}, [&](const Row& row) {
      if (row.has(2) && gpu_ids_.size() < kMostThreads)
        gpu_ids_[{clamped<uint32_t>(row[0]), row[1]}] = clamped<int>(row[2]);
    });
  }

  // Every table of the GPU's work is asked for these five columns first.
  void add(const Row& row, DeviceEvent event) {
    event.start = row[0];
    event.end = row[1];
    event.process = process_in(row[3]);
    event.correlation = static_cast<uint32_t>(row[4]);
    const auto known = gpu_ids_.find({event.process, row[2]});
    const size_t before = trace_.device_events;
    trace_.add(known != gpu_ids_.end() ? known->second : clamped<int>(row[2]), event);
    if (trace_.device_events > before) latest_start_ = std::max(latest_start_, event.start);
  }

  void read_kernels() {
    read_work("CUPTI_ACTIVITY_KIND_KERNEL",
              {"start", "end", "deviceId", "globalPid", "correlationId", "demangledName", "gridX", "gridY", "gridZ",
               "blockX", "blockY", "blockZ", "registersPerThread", "staticSharedMemory", "dynamicSharedMemory"},
              [&](const Row& row) {
                add(row,
                    {.size = clamped<uint64_t>(volume_of(row[6], row[7], row[8])),
                     .name = name_of(row[5]),
                     .shared_bytes = clamped<uint32_t>(int64_t{clamped<int32_t>(row[13])} + clamped<int32_t>(row[14])),
                     .threads = clamped<uint16_t>(volume_of(row[9], row[10], row[11])),
                     .registers = clamped<uint8_t>(row[12])});
              });
  }

  // By default, Nsight does not look inside a CUDA graph.
  void read_graphs() {
    const size_t before = trace_.device_events;
    read_work("CUPTI_ACTIVITY_KIND_GRAPH_TRACE", {"start", "end", "deviceId", "globalPid", "correlationId"},
              [&](const Row& row) { add(row, {.name = trace_.names.id_of("CUDA graph")}); });
    if (trace_.device_events > before)
      trace_.notes.emplace_back(
          "Each CUDA graph counts as one kernel. To see the kernels inside them, pass --cuda-graph-trace=node to nsys "
          "profile.");
  }

  void read_copies() {
    read_work("CUPTI_ACTIVITY_KIND_MEMCPY",
              {"start", "end", "deviceId", "globalPid", "correlationId", "bytes", "copyKind", "srcKind", "dstKind"},
              [&](const Row& row) {
                const auto is_pageable = [&](int column) { return row.has(column) && row[column] == 0; };
                add(row, {.size = clamped<uint64_t>(row[5]),
                          .kind = kind_of_copy(row[6]),
                          .is_pageable = is_pageable(7) || is_pageable(8)});
              });
    read_work("CUPTI_ACTIVITY_KIND_MEMSET", {"start", "end", "deviceId", "globalPid", "correlationId"},
              [&](const Row& row) { add(row, {.kind = WorkKind::OtherCopy}); });
  }

  void add(const Row& row, SpanKind kind, NameId name, uint32_t correlation) {
    const HostSpan span{row[0], row[1], name, kind, correlation};
    trace_.add(process_in(row[2]), thread_in(row[2]), process_in(row[2]) == thread_in(row[2]), span);
  }

  void read_host() {
    read("CUPTI_ACTIVITY_KIND_RUNTIME", {"start", "end", "globalTid", "nameId", "correlationId"},
         [&](const Row& row) { add(row, SpanKind::Runtime, name_of(row[3]), static_cast<uint32_t>(row[4])); });
    // A mark has no end, and is left out for that.
    read("NVTX_EVENTS", {"start", "end", "globalTid", "text", "textId"}, [&](const Row& row) {
      const NameId name = row.has(3) ? trace_.names.id_of(without_numbering(row.text(3))) : name_of(row[4]);
      add(row, SpanKind::Range, name, 0);
    });
  }

  const Database& database_;
  Trace& trace_;
  std::unordered_map<int64_t, NameId> strings_;
  std::map<int, std::pair<std::string, SmLayout>> gpus_;
  std::map<std::pair<uint32_t, int64_t>, int> gpu_ids_;  // by process, and its number for the GPU
  bool is_damaged_;
  Nanos latest_start_ = 0;  // in the table being read
  Nanos whole_until_ = kLatestTime;
};

}  // namespace

Result<> read_nsys_sqlite(os::Input& input, const std::string& path, Trace& trace) {
  trace.format = "nsys-sqlite";
  const auto bytes = path.empty() ? input.peek(kLargestInMemory + 1) : std::string_view();
  if (!bytes) return fail(bytes.error());
  if (bytes->size() > kLargestInMemory)
    return fail("{} is over 1 GiB, and so must be a plain file. Unpack it or save it first", trace.name);
  const auto database = path.empty() ? Database::open_bytes(*bytes) : Database::open_file(path);
  if (!database)
    return fail("{} cannot be read as an SQLite database: {}. Export it again", trace.name, database.error().message);
  return NsysReader(*database, trace, ends_within_a_page(path.empty() ? bytes->size() : os::file_size(path))).read();
}

}  // namespace gpuwhy::ingest::trace
