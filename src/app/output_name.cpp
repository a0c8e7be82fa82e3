#include "app/output_name.h"

#include "base/sprint.h"
#include "base/text.h"
#include "collect/host/job_identity.h"
#include "os/environment.h"
#include "os/process.h"

namespace gpuwhy::app {
namespace {

std::optional<int64_t> number_in(const char* variable) { return parse_integer(os::environment_variable(variable)); }

// A job that is requeued keeps its number.
std::string job_number() {
  const auto job = number_in("SLURM_JOB_ID");
  const int64_t restarts = number_in("SLURM_RESTART_COUNT").value_or(0);
  if (!job) return std::to_string(os::own_process_id());
  return restarts == 0 ? std::to_string(*job) : sprint("{}r{}", *job, restarts);
}

std::string short_host_name() {
  std::string name(os::environment_variable("SLURMD_NODENAME"));
  if (name.empty()) name = os::host_name();
  return replaced(name.substr(0, name.find('.')), "/", "_");
}

// Slurm's task number is not always a rank, but it still keeps files apart.
std::string rank_number() {
  const auto rank = collect::declared_rank(os::environment_block());
  return std::to_string(rank ? *rank : number_in("SLURM_PROCID").value_or(0));
}

}  // namespace

std::string output_name(const std::string& pattern) {
  std::string name;
  for (size_t i = 0; i < pattern.size(); ++i) {
    const char code = pattern[i] == '%' ? pattern[i + 1] : '\0';
    if (code == '\0' || !contains("jhr%", {&code, 1})) {
      name += pattern[i];
      continue;
    }
    name += code == 'j' ? job_number() : code == 'h' ? short_host_name() : code == 'r' ? rank_number() : "%";
    ++i;
  }
  return name;
}

}  // namespace gpuwhy::app
