#include "ingest/nvidia_smi/smi_errors.h"

#include <algorithm>

#include "base/masked_command.h"
#include "base/safe_text.h"
#include "base/text.h"
#include "ingest/job_log/last_attempt.h"
#include "ingest/job_log/log_text.h"
#include "ingest/round/logged_values.h"

namespace gpuwhy::ingest {
namespace {

constexpr size_t kMostMachines = 1000;
constexpr size_t kLongestLine = 1000;
constexpr size_t kLongestShown = 200;
constexpr size_t kFewestSteps = 3;
constexpr size_t kLongestAftermath = 500;  // lines; a job that writes more has gone on

// A script's line only speaks of the message.
bool is_only_quoted(std::string_view text) { return contains_any(text, {"echo ", "grep ", "print("}); }

// It must still say what is wrong, which a container runtime does at the end of a long line.
std::optional<std::string> excerpt_of(std::string_view line, std::optional<SetupProblem> problem) {
  for (size_t at = 0; at != std::string_view::npos; at = line.find(' ', at + 1)) {
    std::string excerpt = shortened(trim(line.substr(at)), kLongestShown);
    if (setup_problem_in(excerpt) == problem) return at == 0 ? excerpt : "..." + excerpt;
  }
  return std::nullopt;
}

}  // namespace

void SmiErrors::expect(const LogFormat& format, const SharedPrefix& prefix) {
  format_ = &format;
  stripper_ = PrefixStripper(prefix);
}

void SmiErrors::add(std::string_view line, size_t number) {
  last_line_ = number;
  const StrippedLine stripped = stripper_.strip(line);
  if (stripped.text.size() > kLongestLine) return;
  std::string storage;
  const std::string text = with_plain_spaces(plain_line(stripped.text, storage));
  const auto problem = setup_problem_in(text);
  if ((problem || contains(text, kNoDeviceHandle)) && !is_only_quoted(text))
    return keep(text, stripped.writer, {.problem = problem, .line = number, .steps_before = steps_});
  if (standing_ == 0) return;
  const auto pass = [&](Message& error) { standing_ -= std::exchange(error.has_passed, true) ? 0 : 1; };
  if (const auto found = errors_.find(stripped.writer); found != errors_.end() && is_a_reading(text))
    return pass(found->second);
  if (!shows_training(text)) return;
  ++steps_;
  // A job that goes on writing says nothing of a logger that has stopped.
  for (auto& [machine, error] : errors_) {
    if (format_ == nullptr && steps_ - error.steps_before >= kFewestSteps) pass(error);
  }
}

bool SmiErrors::is_a_reading(std::string_view text) const {
  if (format_ == nullptr) return false;
  return format_->resembles == nullptr ? format_->marks_whole_or_part(text) : format_->resembles(text).as_row;
}

void SmiErrors::keep(std::string_view line, std::string_view writer, Message message) {
  // With nothing but errors in it, a text has shown no prefix.
  std::string_view machine = writer;
  for (const PrefixPart& part : possible_prefix_parts(line)) {
    if (setup_problem_in(part.rest) != message.problem) break;
    line = part.rest;
    const bool names_a_place = part.kind == PrefixKind::Machine || part.kind == PrefixKind::Container;
    if (format_ == nullptr && machine.empty() && names_a_place) machine = part.name;
  }
  const auto text = excerpt_of(masked_text(printable(trim(line))), message.problem);
  if (!text) return;
  message.text = machine.empty() ? *text : sprint("{}: {}", kept_text(machine), *text);
  const bool is_a_warning = message.problem == SetupProblem::CorruptInforom;
  auto& known = is_a_warning ? warnings_ : errors_;
  if (known.size() == kMostMachines && !known.contains(machine)) return;
  const auto [entry, is_new] = known.try_emplace(std::string(machine));
  Message& latest = entry->second;
  const bool stands = !is_new && !latest.has_passed;
  if (stands && !latest.problem && message.problem == SetupProblem::NoDevices) return;  // it follows from the loss
  if (!stands && !is_a_warning) ++standing_;
  latest = std::move(message);
}

bool SmiErrors::counts(const Message& message, const std::string& machine, const SmiErrorContext& context) const {
  if (message.has_passed && (context.has_readings || format_ == nullptr)) return false;
  // Another vendor's machine has no nvidia-smi, and needs none.
  const bool may_need_none = message.problem == SetupProblem::NoProgram;
  if (context.has_readings) return !may_need_none || !machine.empty();
  if (context.job_has_failed || !context.is_a_job_log) return true;
  return !may_need_none && last_line_ - message.line <= kLongestAftermath;
}

void SmiErrors::finish(const SmiErrorContext& context, std::vector<Event>& events,
                       std::vector<std::string>& notes) const {
  bool has_noted = false;
  for (const auto& [machine, error] : errors_) {
    // A GPU log's own parser reports a lost GPU, at its time.
    if (!error.problem && context.has_readings && (machine.empty() || error.has_passed)) continue;
    if (counts(error, machine, context)) {
      events.push_back({.kind = EventKind::GpuUnreachable,
                        .entity = error.problem ? "nvidia-smi/" + machine : machine,
                        .text = error.text});
    } else if (!std::exchange(has_noted, true)) {
      notes.push_back(sprint("nvidia-smi failed on line {} ({}). {}, so that error is ignored.", error.line,
                             shortened(error.text, 80),
                             context.has_readings ? "The log has readings anyway" : "The job continued"));
    }
  }
  for (const auto& [machine, warning] : warnings_)
    events.push_back({.kind = EventKind::GpuUnreachable, .entity = "inforom/" + machine, .text = warning.text});
}

}  // namespace gpuwhy::ingest
