#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cli/command_line.h"
#include "diagnose/resolve/summarize.h"
#include "sources/open_source.h"

// The options that several commands take. Their targets must outlive CommandLine::parse().
namespace gpuwhy::cli {

// --gpu, --interval, --config, and where this machine's readings come from: --sysroot, the BMC and the like.
void add_live_options(CommandLine& line, sources::SourceOptions& options);

// Those, with the rest of a Selection, and how to read a log or reach a URL.
void add_selection_and_log_options(CommandLine& line, sources::SourceOptions& options);

// All those, and SOURCE.
void add_source_options(CommandLine& line, sources::SourceOptions& options);

// --for, into options.live.length. For a file it sets where to stop reading.
void add_length_option(CommandLine& line, sources::SourceOptions& options, const std::string& help);

struct OutputOptions {
  std::string path;
  bool force = false;
};
void add_output_options(CommandLine& line, OutputOptions& output, const std::string& help);

// --format, and --json as a short way to say Format::Json. The first of `choices` is the default.
template <typename Format>
void add_format_options(CommandLine& line, const std::vector<std::pair<std::string, Format>>& choices, Format& format) {
  struct Given {
    std::optional<Format> format;
    bool json = false;
  };
  const auto given = std::make_shared<Given>();
  line.choice<Format>("--format", choices, given->format,
                      sprint("The output format (default {})", choices.front().first));
  line.flag("--json", given->json, "The same as --format json");
  line.after_parsing([given, usual = choices.front().second, &format]() -> Result<> {
    format = given->format.value_or(given->json ? Format::Json : usual);
    if (given->json && format != Format::Json) return fail_usage("--json and --format ask for different formats");
    return {};
  });
}

void add_fail_on_option(CommandLine& line, std::optional<Severity>& fail_on, const std::string& help);
// --no-stacks, for a command that otherwise samples them so.
void add_stacks_option(CommandLine& line, collect::LiveOptions& live,
                       collect::StackSampling sampling = collect::StackSampling::Always);

// --no-nccl-ras, for a command that otherwise asks that service about a hang.
void add_nccl_option(CommandLine& line, sources::SourceOptions& options);

// The configuration's metrics_url is for the commands that watch a machine, and would mislead those that follow a job.
enum class ConfiguredUrl : uint8_t { Ignored, Taken };

// --metrics-url, and --no-server-metrics for a command that otherwise finds model servers.
void add_server_options(CommandLine& line, sources::SourceOptions& options,
                        ConfiguredUrl configured_url = ConfiguredUrl::Ignored);

void add_progress_option(CommandLine& line, collect::LiveOptions& live);

// Where --config points, for a command that reads all of that file itself.
void add_config_path(CommandLine& line, std::string& path);

// --price and the configuration's prices, for a command that a mistake in those must not stop.
void add_price_option(CommandLine& line, diagnose::Prices& prices);

// Which of the options for Assumptions a command takes. --config is always among them.
struct AssumptionOptions {
  bool price = true;
  bool model = true;
  bool model_is_an_operand = false;  // MODEL then stands for --model
  bool mistakes_are_fatal = true;    // those in the files that the options name
};

void add_assumption_options(CommandLine& line, diagnose::Assumptions& assumptions, AssumptionOptions which = {});

}  // namespace gpuwhy::cli
