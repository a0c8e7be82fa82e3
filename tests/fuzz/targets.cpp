#include "targets.h"

#include <unistd.h>
#include <zlib.h>
#include <cmath>
#include <filesystem>
#include <fstream>

#include "app/config/serve_config.h"
#include "base/byte_size.h"
#include "base/masked_command.h"
#include "base/text.h"
#include "collect/amd/gpu_metrics.h"
#include "collect/amd/settings.h"
#include "collect/drm/fdinfo.h"
#include "collect/host/cgroup_owner.h"
#include "collect/host/proc_text.h"
#include "collect/host/sockets.h"
#include "collect/job/progress_file.h"
#include "collect/nccl/listener.h"
#include "collect/pods/pod_resources.h"
#include "collect/redfish/access.h"
#include "collect/redfish/resources.h"
#include "collect/sampler_wire.h"
#include "diagnose/detect/job/nccl_evidence.h"
#include "diagnose/engine.h"
#include "ingest/flight_recorder/dump_reader.h"
#include "ingest/flight_recorder/dump_set.h"
#include "ingest/job_log/job_log_source.h"
#include "ingest/kernel/saved_kernel_log.h"
#include "ingest/log_format.h"
#include "ingest/model_config.h"
#include "ingest/open_log.h"
#include "ingest/prometheus/prometheus_reply.h"
#include "ingest/text/timestamp.h"
#include "ingest/trace/readers.h"
#include "ingest/trace/trace_source.h"
#include "ingest/wandb/machine.h"
#include "ingest/wandb/run_file.h"
#include "model/faults/fault_scanner.h"
#include "model/servers/server_settings.h"
#include "net/grpc.h"
#include "net/socket_client.h"
#include "net/url.h"
#include "publish/alerts/journal.h"
#include "publish/push/otlp/trace_context.h"
#include "python_memory.h"
#include "sources/selection.h"
#include "sources/servers/llama_cpp_slots.h"
#include "store/baselines.h"
#include "store/block.h"
#include "store/frame.h"
#include "store/recording_source.h"
#include "store/unpack.h"
#include "view/smi/query_csv.h"
#include "view/wording/wording.h"

namespace gpuwhy::fuzz {
namespace {

using Opened = Result<std::unique_ptr<Source>>;

std::string flaw_in(const Sample& sample) {
  if (sample.span < 0s) return "a span is negative";
  for (const Observation& observation : sample.observations) {
    if (!observation.entity) return "an observation has no entity";
    for (const Reading& reading : observation.readings) {
      if (reading.present() && !std::isfinite(reading.value))
        return sprint("{} is not a number", info(reading.metric).name);
    }
  }
  return "";
}

// Through the engine too, which must stand whatever a reader lets by.
std::string flaw_in(const Opened& opened) {
  if (!opened) return opened.error().message.empty() ? "an error has no message" : "";
  Source& source = **opened;
  diagnose::Engine engine(source.info().time_base);
  std::optional<Time> previous;
  for (auto sample = source.next(); sample && *sample; sample = source.next()) {
    if (std::string flaw = flaw_in(**sample); !flaw.empty()) return flaw;
    if (std::exchange(previous, (*sample)->time) > (*sample)->time && source.info().kind != SourceKind::Recording)
      return "time runs backwards";
    engine.add(**sample);
  }
  source.notes();
  for (const Finding& finding : engine.finish().findings) {
    if (!std::isfinite(finding.seconds_lost))
      return full_name(finding.id, finding.cause) + " has a loss that is not a number";
  }
  return "";
}

// A frame's checksums refuse nearly every mutation, so the block is mutated and then framed.
std::string flaw_in_block(std::string_view bytes) {
  const auto frame = store::frame_of({.bytes = std::string(bytes)}, store::Packing::Quick);
  return frame ? flaw_in(store::open_recording(os::Input::from_bytes("input", *frame))) : frame.error().message;
}

template <typename Open>
Target reader(std::string_view name, Open open) {
  return {std::string(name),
          [open](std::string_view bytes) { return flaw_in(open(os::Input::from_bytes("input", std::string(bytes)))); }};
}

template <ingest::trace::TraceFormat kFormat>
Opened open_trace(std::unique_ptr<os::Input> input) {
  using namespace ingest::trace;
  trace_format_of(input->peek(1).value_or(""));
  return read_trace(kFormat, std::move(input), "").and_then(measure).and_then([](TracedFile file) {
    return trace_source("input", {std::move(file)});
  });
}

// Likewise for a W&B run's records, which have a line of dashes between them.
std::string flaw_in_wandb_records(std::string_view bytes) {
  constexpr std::string_view kBetween = "\n----\n";
  std::string file(":W&B\xE1\xBE\0", 7);
  while (!bytes.empty()) {
    const std::string_view record = bytes.substr(0, bytes.find(kBetween));
    const std::string summed = sprint("\x01{}", record);
    const uint64_t header =
        crc32_z(0, reinterpret_cast<const Bytef*>(summed.data()), summed.size()) | uint64_t{record.size()} << 32;
    for (int shift = 0; shift < 48; shift += 8) file += static_cast<char>(header >> shift);
    file += summed;
    bytes.remove_prefix(std::min(bytes.size(), record.size() + kBetween.size()));
  }
  return flaw_in(ingest::wandb::open_run_file(os::Input::from_bytes("input", file), {}));
}

// A job's dumps, with a line of dashes between them. The first line is what their names begin with.
std::string flaw_in_dumps(std::string_view bytes) {
  constexpr std::string_view kBetween = "\n----\n";
  const std::string prefix(bytes.substr(0, bytes.find(kBetween)));
  ingest::DumpReader dump_reader;
  std::vector<ingest::DumpFile> files;
  while (contains(bytes, kBetween)) {
    bytes.remove_prefix(bytes.find(kBetween) + kBetween.size());
    files.push_back({prefix + std::to_string(files.size()), dump_reader.read(bytes.substr(0, bytes.find(kBetween)))});
  }
  return flaw_in(ingest::open_dump_set("input", std::move(files)));
}

// The same as they are recorded, one on each line.
std::string flaw_in_dump_events(std::string_view bytes) {
  Sample sample;
  for (const std::string_view line : split(bytes, '\n'))
    sample.events.push_back({.kind = EventKind::CollectiveDump, .text = std::string(line)});
  diagnose::Engine engine(TimeBase::Utc);
  engine.add(sample);
  for (const Finding& finding : engine.finish().findings) {
    if (view::wording_of(finding).summary.empty()) return "a finding has no summary";
  }
  return "";
}

// For those of which no more is asked than that they come back.
template <typename Parse>
Target parser(const char* name, Parse parse) {
  return {name, [parse](std::string_view bytes) {
            parse(bytes);
            return std::string();
          }};
}

// What comes out is left to the other targets: reading it as a log would take nearly all of the time.
void unpack_to_the_end(std::string_view packed) {
  const auto input = store::unpack(os::Input::from_bytes("input", std::string(packed)));
  if (!input) return;
  for (auto bytes = (*input)->peek(1); bytes && !bytes->empty(); bytes = (*input)->peek(1))
    (*input)->consume(bytes->size());
  (*input)->stream()->notes();
}

void parse_as_proc_files(std::string_view text) {
  collect::parse_proc_stat(text);
  collect::parse_cpu_list(text);
  collect::parse_pressure(text);
  masked_command(text);
  collect::owner_from_cgroups(text);
  parse_kmsg_record(text);
  collect::amd::parse_clock_levels(text);
  const std::vector<std::string_view> words = split_words(text);
  ServerOptions options(std::vector<std::string>(words.begin(), words.end()), text);
  options.add_file(text);
  Entity server;
  add_settings(server, ServerProduct::Vllm, options);
}

void parse_as_typed_text(std::string_view bytes) {
  const std::string text(bytes);
  net::parse_query(text);
  parse_duration(text);
  parse_size(text);
  sources::parse_moment(text, Time{});
  net::parse_listen_address(text);
  net::parse_socket_address(text, 1);
  view::smi::parse_format(text);
  view::smi::parse_gpu_query(text);
  view::smi::parse_process_query(text);
  net::url_to_show(text);
  collect::redfish::origin_of(text);
  collect::redfish::path_on("https://bmc", text);
  publish::otlp::TraceContext::parse(text);
  ingest::TimestampParser().parse(text);
}

void parse_as_redfish(std::string_view json) {
  using Kind = collect::redfish::Resource::Kind;
  const auto document = parse_json(json);
  for (int kind = 0; document && kind <= static_cast<int>(Kind::MetricReport); ++kind)
    collect::redfish::sensors_in({static_cast<Kind>(kind), "/redfish/v1/Chassis/1", "1"}, *document);
}

std::string flaw_in_messages(std::string_view input) {
  collect::SampleReceiver receiver;
  std::string bytes(input);
  for (auto sample = receiver.take(bytes); sample && *sample; sample = receiver.take(bytes)) {
    if (std::string flaw = flaw_in(**sample); !flaw.empty()) return flaw;
  }
  return "";
}

// For the readers that take a path.
struct ScratchFile {
  explicit ScratchFile(std::string_view bytes) { std::ofstream(path) << bytes; }
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile() { std::filesystem::remove(path); }

  std::string folder = std::filesystem::temp_directory_path();
  std::string name = sprint("gpuwhy-fuzz-{}", getpid());
  std::string path = sprint("{}/{}.tsv", folder, name);
};

void parse_as_job_files(std::string_view bytes) {
  const ScratchFile file(bytes);
  store::Baselines(file.folder, file.name).read();
  Observation job;
  collect::ProgressFile progress(file.path, 0);
  progress.read(job, os::Clock{});
  Sample sample;
  progress.add_phases(sample);
}

void parse_as_configuration(std::string_view bytes) {
  // Such a key would have it open whatever path the fuzzer made up.
  if (!contains(bytes, "_file")) app::load_serve_config({.config = ScratchFile(bytes).path});
}

// Through the event too, which must keep all of it.
std::string flaw_in_nccl(const Result<collect::nccl::Report>& report) {
  if (!report) return report.error().message.empty() ? "an error has no message" : "";
  const collect::nccl::LocalJob job{{"127.0.0.1"}, {{100, 0}}};
  collect::nccl::is_about(*report, job);
  const Event event = event_of(collect::nccl::status_of(*report, job), {}, "gpu");
  const auto stored = nccl_status_of(event);
  if (!stored || event_of(*stored, {}, "gpu") != event) return "a status changes when it is stored";
  diagnose::Run run;
  for (const Duration time : {1s, 5s}) run.events.add({.events = {event_of(*stored, Time{time}, "gpu")}});
  Findings hangs{{.id = FindingId::Hang, .gpus = {share({.id = "gpu"})}, .end = Time{1min}}};
  diagnose::add_nccl_evidence(hangs, run);
  return hangs.empty() ? "two equal reports refute a hang" : "";
}

std::vector<Target> make_targets() {
  std::vector<Target> all{
      reader("any-log", [](auto input) { return ingest::open_log(std::move(input), {}); }),
      reader("kernel-log", ingest::open_saved_kernel_log),
      reader("job-log", ingest::open_job_log),
      reader("wandb-file", [](auto input) { return ingest::wandb::open_run_file(std::move(input), {}); }),
      {"wandb-records", flaw_in_wandb_records},
      parser("wandb-metadata", [](std::string_view json) { ingest::wandb::Machine().read_metadata(json); }),
      reader("pytorch-trace", open_trace<ingest::trace::TraceFormat::Pytorch>),
      reader("nsys-sqlite", open_trace<ingest::trace::TraceFormat::NsysSqlite>),
      reader("nsys-csv", open_trace<ingest::trace::TraceFormat::NsysTimeline>),
      {"pickled-dumps", flaw_in_dumps},
      {"json-dumps", flaw_in_dumps},
      {"dump-events", flaw_in_dump_events},
      reader("recording", store::open_recording),
      parser("compressed", unpack_to_the_end),
      {"recording-block", flaw_in_block},
      parser("usage-block", store::decode_usage),
      parser("stored-alerts",
             [](std::string_view bytes) { publish::AlertJournal::from_json(std::string(bytes)).json(); }),
      parser("prometheus-reply",
             [](std::string_view bytes) {
               ingest::ReplyReader reader([](const ingest::StoredSeries& /*series*/) {});
               reader.add(bytes);
               reader.finish();
             }),
      parser("typed-text", parse_as_typed_text),
      {"nccl-text", [](std::string_view bytes) { return flaw_in_nccl(collect::nccl::parse_text_report(bytes)); }},
      {"nccl-json", [](std::string_view bytes) { return flaw_in_nccl(collect::nccl::parse_json_report(bytes)); }},
      parser("tcp-table", collect::parse_tcp_table),
      parser("redfish", parse_as_redfish),
      {"sampler-wire", flaw_in_messages},
      parser("job-files", parse_as_job_files),
      parser("configuration", parse_as_configuration),
      parser("gpu-metrics", collect::amd::decode_gpu_metrics),
      parser("fdinfo", collect::drm::parse_fdinfo),
      parser("pod-resources", collect::parse_pod_resources),
      parser("grpc",
             [](std::string_view bytes) { net::grpc_message_of({200, std::string(bytes), {"grpc-status: 0"}}); }),
      parser("proc", parse_as_proc_files),
      {"python-memory", flaw_in_python_memory},
      parser("model-config", ingest::parse_model_config),
      parser("llama-slots", sources::parse_llama_slots),
  };
  for (const ingest::LogFormat* format : ingest::log_formats())
    all.push_back(
        reader(format->kind, [format](auto input) { return ingest::open_parsed_log(std::move(input), *format, {}); }));
  return all;
}

}  // namespace

const std::vector<Target>& targets() {
  static const std::vector<Target> all = make_targets();
  return all;
}

}  // namespace gpuwhy::fuzz
