#include "cli/shared_options.h"

#include "app/config/config.h"
#include "app/config/table_reader.h"
#include "app/output_name.h"
#include "base/safe_text.h"
#include "cli/values.h"
#include "collect/redfish/access.h"
#include "ingest/model_folder.h"
#include "os/clock.h"
#include "os/console.h"
#include "os/environment.h"
#include "sources/nccl_source.h"
#include "sources/servers/server_source.h"

namespace gpuwhy::cli {
namespace {

constexpr std::string_view kOff = "off";

struct Files {
  std::string config;
  std::string model;
  bool config_is_checked = false;  // as a whole, for the assumptions in it
};

// Both the live options and the assumptions read the configuration, and whichever comes first declares --config.
// A process has one command line, whose steps keep this alive.
std::shared_ptr<Files> files_of(CommandLine& line) {
  static std::weak_ptr<Files> declared;
  if (auto files = declared.lock()) return files;
  auto files = std::make_shared<Files>();
  declared = files;
  line.in_group(OptionGroup::Settings, [&] {
    line.text("--config", "FILE", files->config, "The configuration file (default ~/.config/gpuwhy/config.toml)");
  });
  return files;
}

// A flag comes before what the file says.
void add_configured(collect::BmcOptions& bmc, const collect::BmcOptions& configured) {
  for (const auto member :
       {&collect::BmcOptions::url, &collect::BmcOptions::credentials_file, &collect::BmcOptions::ca_file}) {
    if ((bmc.*member).empty()) bmc.*member = configured.*member;
  }
  if (!bmc.interval) bmc.interval = configured.interval;
  // What was waived for one BMC is not waived for another.
  if (!configured.url.empty() && configured.url != bmc.url) return;
  bmc.insecure = bmc.insecure || configured.insecure;
  bmc.allow_http = bmc.allow_http || configured.allow_http;
}

void add_bmc_options(CommandLine& line, sources::SourceOptions& options) {
  collect::BmcOptions& bmc = options.live.bmc;
  const auto parse_bmc = [](const std::string& text) {
    return text == kOff ? Result<std::string>(text) : collect::redfish::origin_of(text);
  };
  line.in_group(OptionGroup::Bmc, [&] {
    line.parsed("--bmc", "URL", parse_bmc, bmc.url,
                "Also read this machine's BMC at URL, over Redfish; 'off' ignores the configured one");
    line.text("--bmc-credentials", "FILE", bmc.credentials_file,
              "A file that holds USER:PASSWORD (or set GPUWHY_BMC_USER and GPUWHY_BMC_PASSWORD)");
    line.text("--bmc-ca-file", "FILE", bmc.ca_file, "Trust this certificate instead of the system's");
    line.flag("--bmc-insecure", bmc.insecure, "Accept any certificate from the BMC");
    line.flag("--bmc-allow-http", bmc.allow_http, "Allow sending the password over plain http");
    line.parsed("--bmc-interval", "TIME", parse_positive_duration, bmc.interval,
                "Time between reads of the BMC (default 30s)");
  });
  line.after_parsing([files = files_of(line), &options, &bmc]() -> Result<> {
    collect::redfish::credentials_from_environment();  // out of it, before a job inherits them
    if (bmc.url == kOff) {
      bmc.url.clear();
      return {};
    }
    bmc.asked_for = !bmc.url.empty();
    if (!options.is_live()) return {};
    const auto configured = app::load_settings(files->config).and_then(app::configured_bmc);
    if (configured) add_configured(bmc, *configured);
    if (configured || files->config_is_checked) return {};
    if (!files->config.empty()) return fail(configured.error());
    os::tell(as_sentence(configured.error().message) + " The file is ignored.");
    return {};
  });
}

// A mistake in the configuration is left to the commands that check it.
void add_configured_state_dir(CommandLine& line, sources::SourceOptions& options) {
  line.after_parsing([files = files_of(line), &options] {
    if (!options.source.empty()) return Result<>();
    if (const auto root = app::load_settings(files->config))
      app::TableReader(root->find("serve")).file("state_dir", options.state_dir);
    return Result<>();
  });
}

void add_model_options(CommandLine& line, diagnose::Workload& workload, Files& files, bool model_is_an_operand) {
  const auto amount = [&](const char* name, std::optional<double>& target, const char* help) {
    line.parsed(name, "N", parse_amount, target, help);
  };
  const auto count = [&](const char* name, std::optional<double>& target, const char* help) {
    line.parsed(name, "N", parse_binary_count, target, help);
  };
  const auto set_model = [&files](const std::string& place) -> Result<> {
    if (!files.model.empty()) return fail("the model is given twice");
    files.model = place;
    return {};
  };
  if (model_is_an_operand) {
    line.in_group(OptionGroup::Own, [&] {
      line.option("MODEL", "", set_model,
                  "A Hugging Face model or LoRA adapter: its folder, its config.json, or its name in the local cache");
    });
  }
  line.option("--model,--model-config", "PATH", set_model,
              "Read the model's size from a Hugging Face model or LoRA adapter: its folder, its config.json, or its "
              "name in the local cache");
  amount("--params", workload.model.parameters, "Parameters that each token uses, such as 7B or 7e9");
  amount("--layers", workload.model.layers, "The number of transformer layers");
  count("--hidden", workload.model.attention_width,
        "Attention heads times head size, which in most models is the hidden size (4k is 4,096)");
  count("--seq", workload.sequence,
        "Sequence length in tokens (64k is 65,536); with --decode, the context length of each request");
  amount("--tokens-per-second", workload.tokens_per_second, "Throughput of the whole job (85k is 85,000)");
  count("--gpus", workload.gpus, "How many GPUs give that throughput (1k is 1,024)");
  line.text("--gpu-name", "NAME", workload.gpu_name, "The GPU's name, such as A100 (default: it is detected)");
  amount("--peak-tflops", workload.peak_tflops,
         "One GPU's peak TFLOPS without sparsity, to replace the built-in figure");
  line.choice<diagnose::Precision>(
      "--precision",
      {{"bf16", diagnose::Precision::Bf16},
       {"fp16", diagnose::Precision::Bf16},
       {"tf32", diagnose::Precision::Tf32},
       {"fp32", diagnose::Precision::Fp32},
       {"fp8", diagnose::Precision::Fp8},
       {"fp4", diagnose::Precision::Fp4}},
      workload.precision, "The number format of the model's math, which decides the GPU's peak (default bf16)");
  line.flag("--lora", workload.lora, "The model's weights are frozen, as in LoRA or QLoRA");
  line.flag("--recompute", workload.recompute,
            "The job uses full activation checkpointing; also gives HFU (hardware FLOPs utilization)");
  line.flag("--decode", workload.decode,
            "The job generates tokens instead of training; also gives MBU (model bandwidth utilization)");
  count("--batch", workload.batch, "With --decode, how many requests are in a batch (1k is 1,024)");
  amount("--bytes-per-weight", workload.bytes_per_weight,
         "With --decode, the size of a quantized weight, such as 0.5 for 4 bits");
  amount("--peak-bandwidth", workload.peak_gb_per_second,
         "One GPU's memory bandwidth in GB/s, to replace the built-in figure");
}

void add_price_flag(CommandLine& line, diagnose::Prices& prices) {
  line.parsed("--price", "N", parse_price, prices.every_gpu, "The price of one GPU for an hour, to show costs");
}

void add_selection_options(CommandLine& line, sources::Selection& selection) {
  const auto moment = [](const std::string& text) { return sources::parse_moment(text, os::wall_time()); };
  const auto add_pid = [&selection](const std::string& text) {
    return parse_pid(text).map([&](int pid) { selection.pids.push_back(pid); });
  };
  line.list("--pid", add_pid, "Only these processes, their children and their GPUs");
  line.list("--user", selection.users, "Only these users' processes and their GPUs");
  line.list("--job", selection.jobs, "Only these Slurm jobs, pods or containers");
  line.list("--pod", selection.jobs, "The same as --job");
  line.list("--namespace", selection.namespaces, "Only the pods in these Kubernetes namespaces");
  line.list("--host", selection.hosts, "Only these machines; a name may end in *");
  line.parsed("--since", "WHEN", moment, selection.since,
              "Start at '2026-03-01 14:00', 2h (ago) or +10m (from the start). With no SOURCE, this reads the history "
              "that 'gpuwhy serve' keeps");
  line.parsed("--until", "WHEN", moment, selection.until, "Stop at this time, written as for --since");
}

void add_log_options(CommandLine& line, ingest::LogOptions& log) {
  line.text(
      "--columns", "LIST", log.columns,
      "What a table's columns hold: every field in order, with _ to skip one; or some of them as NAME=FIELD[UNIT]");
  line.parsed("--gpu-count", "N", parse_gpu_count, log.gpu_count,
              "How many GPUs a log covers, if its rows have no GPU index");
  line.choice<ingest::DateOrder>("--date-order",
                                 {{"dmy", ingest::DateOrder::DayFirst}, {"mdy", ingest::DateOrder::MonthFirst}},
                                 log.date_order, "Whether 03/04/2026 has the day or the month first");
}

void add_remote_options(CommandLine& line, net::RemoteOptions& remote) {
  const auto add_token = [&remote](const std::string& path) {
    return app::read_secret(path).map(
        [&](const std::string& token) { remote.headers.push_back("Authorization: Bearer " + token); });
  };
  const auto add_tenant = [&remote](const std::string& tenant) -> Result<> {
    if (tenant.empty() || printable(tenant) != tenant) return fail("that is not a tenant's name");
    remote.headers.push_back("X-Scope-OrgID: " + tenant);
    return {};
  };
  line.option("--source-token-file", "FILE", add_token, "Send the bearer token in FILE to the server");
  line.text("--source-ca-file", "FILE", remote.ca_file, "Trust this certificate for the server");
  line.option("--source-tenant", "NAME", add_tenant, "The tenant to ask Grafana Mimir for");
  line.text("--match", "MATCHERS", remote.matcher,
            "Only the Prometheus series with these labels, such as cluster=\"a\"");
}

// A flag comes before what a file says.
Result<> read_files(const Files& files, diagnose::Assumptions& assumptions) {
  auto applied = app::load_settings(files.config).and_then([&](const app::Setting& root) {
    return app::apply_config(root, assumptions);
  });
  if (!applied || files.model.empty()) return applied;
  return ingest::read_model(files.model).map([&](const ingest::StoredModel& stored) {
    assumptions.workload.lora = assumptions.workload.lora || stored.is_adapter;
    LanguageModel model = stored.model;
    LanguageModel& given = assumptions.workload.model;
    for (const auto member : {&LanguageModel::parameters, &LanguageModel::layers, &LanguageModel::attention_width}) {
      if (given.*member) model.*member = given.*member;
    }
    given = model;
  });
}

}  // namespace

void add_live_options(CommandLine& line, sources::SourceOptions& options) {
  line.in_group(OptionGroup::Selection, [&] {
    line.list("--gpu", options.selection.gpus, "Only these GPUs: indexes, UUIDs or PCI addresses");
  });
  line.in_group(OptionGroup::Live, [&] {
    line.parsed("--interval", "TIME", parse_positive_duration, options.log.interval,
                "Time between readings (default 1s); also used for a log that has no timestamps");
    line.text("--sysroot", "DIR", options.live.sysroot,
              "Read proc/ and sys/ under DIR, such as the host's root mounted in a container");
    line.text("--kubelet-socket", "FILE", options.live.kubelet_socket,
              "The kubelet's pod-resources socket, if it is not in the usual place");
    line.parsed("--dcgm-exporter", "URL", parse_url, options.dcgm_exporter,
                "Read SM (streaming multiprocessor) and tensor activity from this machine's dcgm-exporter, if the "
                "driver does not give them");
  });
  add_bmc_options(line, options);
  line.after_parsing([&options] {
    options.live.interval = options.log.interval.value_or(options.live.interval);
    return Result<>();
  });
}

void add_selection_and_log_options(CommandLine& line, sources::SourceOptions& options) {
  add_live_options(line, options);
  add_configured_state_dir(line, options);
  line.in_group(OptionGroup::Selection, [&] { add_selection_options(line, options.selection); });
  line.in_group(OptionGroup::Logs, [&] { add_log_options(line, options.log); });
  line.in_group(OptionGroup::Remote, [&] { add_remote_options(line, options.remote); });
}

void add_source_options(CommandLine& line, sources::SourceOptions& options) {
  line.text("SOURCE", "", options.source,
            "A recording, log, folder, URL, ssh://HOST, slurm://JOB, demo:NAME or - (default: this machine)");
  line.in_group(OptionGroup::Logs, [&] {
    line.rest("MORE", options.more_sources, "More sources to merge with the first, each as SOURCE or MACHINE=SOURCE");
    line.flag("--follow", options.log.follow, "Keep reading a file as it grows, until Ctrl-C or --for");
  });
  add_selection_and_log_options(line, options);
}

void add_length_option(CommandLine& line, sources::SourceOptions& options, const std::string& help) {
  line.parsed("--for", "TIME", parse_positive_duration, options.live.length, help);
  line.after_parsing([&options] {
    if (options.is_watched() || options.log.follow || !options.live.length || options.selection.until)
      return Result<>();
    const sources::Moment from = options.selection.since.value_or(sources::Moment{.from_start = true});
    options.selection.until = sources::Moment{from.offset + *options.live.length, from.from_start};
    return Result<>();
  });
}

void add_output_options(CommandLine& line, OutputOptions& output, const std::string& help) {
  line.text("-o,--output", "FILE", output.path, help);
  line.flag("--force", output.force, "Overwrite output files that already exist");
  line.after_parsing([&output] {
    output.path = app::output_name(output.path);
    return Result<>();
  });
}

void add_fail_on_option(CommandLine& line, std::optional<Severity>& fail_on, const std::string& help) {
  line.choice<Severity>("--fail-on", {{"warning", Severity::Warning}, {"critical", Severity::Critical}}, fail_on, help);
}

void add_stacks_option(CommandLine& line, collect::LiveOptions& live, collect::StackSampling sampling) {
  const auto is_off = std::make_shared<bool>();
  line.in_group(OptionGroup::Live, [&] { line.flag("--no-stacks", *is_off, "Do not read the job's Python stacks"); });
  line.after_parsing([is_off, sampling, &live] {
    if (!*is_off && os::environment_variable(collect::kNoStacksVariable).empty()) live.stacks.sampling = sampling;
    live.stacks.watches_ends = sampling == collect::StackSampling::Always;
    return Result<>();
  });
}

void add_nccl_option(CommandLine& line, sources::SourceOptions& options) {
  const auto is_off = std::make_shared<bool>();
  line.in_group(OptionGroup::Live,
                [&] { line.flag("--no-nccl-ras", *is_off, "Do not ask NCCL's status service (RAS) about a hang"); });
  line.after_parsing([is_off, &options] {
    options.asks_nccl = !*is_off && os::environment_variable(sources::kNoNcclRasVariable).empty();
    return Result<>();
  });
}

void add_server_options(CommandLine& line, sources::SourceOptions& options, ConfiguredUrl configured_url) {
  const auto is_off = std::make_shared<bool>();
  line.in_group(OptionGroup::Live, [&] {
    line.parsed("--metrics-url", "URL", parse_url, options.live.metrics_url,
                "Read the model server at URL, such as vLLM, instead of searching for servers");
    line.flag("--no-server-metrics", *is_off, "Do not search for model servers or read their metrics");
  });
  line.after_parsing([files = files_of(line), is_off, configured_url, &options]() -> Result<> {
    if (*is_off || !os::environment_variable(sources::kNoServerMetricsVariable).empty()) return {};
    if (!options.is_watched()) return {};
    // A file that cannot be read is told of with the BMC's options.
    const auto config = app::configured_inference(app::load_settings(files->config).value_or(app::Setting{}));
    if (!config && !files->config_is_checked) {
      if (!files->config.empty()) return fail(config.error());
      os::tell(as_sentence(config.error().message) + " The table is ignored.");
    }
    options.finds_servers = !config || config->server_metrics;
    collect::LiveOptions& live = options.live;
    const bool takes_url = config && configured_url == ConfiguredUrl::Taken && options.is_live();
    if (takes_url && live.metrics_url.empty() && live.progress_file.empty()) live.metrics_url = config->metrics_url;
    return {};
  });
}

void add_progress_option(CommandLine& line, collect::LiveOptions& live) {
  line.in_group(OptionGroup::Live, [&] {
    line.text("--progress", "FILE", live.progress_file,
              "Read the throughput from FILE, to which the job appends lines such as tokens=4096");
  });
}

void add_config_path(CommandLine& line, std::string& path) {
  const auto files = files_of(line);
  files->config_is_checked = true;
  line.after_parsing([files, &path] {
    path = files->config;
    return Result<>();
  });
}

void add_price_option(CommandLine& line, diagnose::Prices& prices) {
  add_price_flag(line, prices);
  line.after_parsing([files = files_of(line), &prices] {
    diagnose::Assumptions assumptions{.prices = prices};
    if (read_files(*files, assumptions)) prices = assumptions.prices;
    return Result<>();
  });
}

void add_assumption_options(CommandLine& line, diagnose::Assumptions& assumptions, AssumptionOptions which) {
  const auto files = files_of(line);
  files->config_is_checked = true;
  if (which.price) add_price_flag(line, assumptions.prices);
  if (which.model) {
    line.in_group(OptionGroup::Efficiency,
                  [&] { add_model_options(line, assumptions.workload, *files, which.model_is_an_operand); });
  }
  line.after_parsing([files, which, &assumptions] {
    auto read = read_files(*files, assumptions);
    if (read || which.mistakes_are_fatal) return read;
    os::tell(as_sentence(read.error().message) + " The job runs all the same.");
    return Result<>();
  });
}

}  // namespace gpuwhy::cli
