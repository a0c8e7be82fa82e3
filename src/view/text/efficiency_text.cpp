#include "view/text/efficiency_text.h"

#include "base/text.h"
#include "base/units.h"
#include "view/text/busy_text.h"
#include "view/wording/phrases.h"

namespace gpuwhy::view {
namespace {

void add(Rows& rows, const char* label, const std::string& text) { rows.push_back({{label, Tone::Faint}, {text}}); }

std::string fine_percent(double ratio) { return sprint("{:.1f}%", ratio * 100); }

void add_model_rows(Rows& rows, const diagnose::ModelEfficiency& model) {
  if (model.mfu)
    add(rows, "MFU",
        sprint("{} ({} of {} TFLOPS on each GPU); MFU is model FLOPs utilization", fine_percent(*model.mfu),
               human_number(model.tflops_per_gpu), human_number(*model.peak_tflops)));
  if (model.hfu > model.mfu)
    add(rows, "HFU", fine_percent(*model.hfu) + " (with recomputation); HFU is hardware FLOPs utilization");
  if (model.mbu)
    add(rows, "MBU",
        sprint("{} ({:.0f} of {:.0f} GB/s on each GPU); MBU is model bandwidth utilization", fine_percent(*model.mbu),
               *model.mbu * *model.peak_gb_per_second, *model.peak_gb_per_second));
}

void add_phases_row(Rows& rows, const diagnose::Run& run) {
  constexpr size_t kMostPhases = 5;
  const std::vector<diagnose::JobPhase> phases = run.job_phases.over(run.gpus);
  std::vector<std::string> parts;
  for (const diagnose::JobPhase& phase : std::span(phases).first(std::min(phases.size(), kMostPhases))) {
    const std::string load = phase.utilization ? sprint(" (GPU {} busy)", percent(*phase.utilization)) : "";
    parts.push_back(sprint("{} {}{}", phase.name, human_duration(phase.seconds), load));
  }
  if (phases.size() > kMostPhases) parts.push_back(sprint("and {} more", phases.size() - kMostPhases));
  if (!parts.empty()) add(rows, "Phases", join(parts, ", "));
}

void add_money_rows(Rows& rows, const diagnose::Diagnosis& diagnosis, const diagnose::Cost& cost) {
  const auto show = [&](double amount) { return diagnose::money(amount, cost.currency); };
  std::string text = sprint("{} at {} an hour", show(cost.total), show(cost.per_hour));
  const auto gpus = std::ranges::count_if(
      diagnosis.run.gpus, [](const diagnose::GpuRun& gpu) { return gpu.gpu().kind == EntityKind::Gpu; });
  if (gpus > 1) text += sprint(" for {} GPUs", gpus);
  const bool is_told = diagnosis.efficiency.is_the_servers && diagnosis.servers.front().cost_per_million_tokens;
  if (cost.per_million_tokens && !is_told) text += sprint("; {} for a million tokens", show(*cost.per_million_tokens));
  add(rows, "Cost", text);
  std::vector<std::pair<std::string_view, double>> by_id;
  for (const Finding& finding : diagnosis.findings) {
    if (!(finding.cost_lost > 0.0) || finding.suspected) continue;
    const auto same =
        std::ranges::find_if(by_id, [&](const auto& entry) { return entry.first == name_of(finding.id); });
    (same == by_id.end() ? by_id.emplace_back(name_of(finding.id), 0) : *same).second += *finding.cost_lost;
  }
  std::vector<std::string> causes;
  causes.reserve(by_id.size());
  for (const auto& [id, amount] : by_id) causes.push_back(sprint("{} {}", id, show(amount)));
  if (!causes.empty())
    add(rows, "Lost",
        sprint("up to {} ({}): {}", show(cost.lost), percent(cost.lost / cost.total), join(causes, ", ")));
}

}  // namespace

Rows efficiency_rows(const diagnose::Diagnosis& diagnosis) {
  const diagnose::Efficiency& efficiency = diagnosis.efficiency;
  const diagnose::UtilizationBreakdown& breakdown = efficiency.breakdown;
  Rows rows;
  if (breakdown.busy && breakdown.sm && breakdown.tensor) {
    add(rows, "Efficiency",
        sprint("{}busy {} of the time, SMs (compute units) active {}, tensor cores active {}",
               breakdown_scope(diagnosis.run), percent(*breakdown.busy), percent(*breakdown.sm),
               percent(*breakdown.tensor)));
  }
  if (breakdown.estimated_flops > 0.005)
    add(rows, "FLOPs",
        sprint("about {} of the tensor cores' peak (estimated from activity counters)",
               percent(*breakdown.estimated_flops)));
  // A server's is among its own figures.
  if (const auto& rate = efficiency.throughput; rate && !efficiency.is_the_servers)
    add(rows, "Throughput", sprint("{} {}/s", rate_phrase(rate->per_second), rate->unit()));
  add_phases_row(rows, diagnosis.run);
  if (efficiency.model) add_model_rows(rows, *efficiency.model);
  if (const auto energy = diagnosis.kilowatt_hours; at_least(energy, 0.1) || (energy && diagnosis.cost))
    add(rows, "Energy", human_energy(*energy));
  if (diagnosis.cost) add_money_rows(rows, diagnosis, *diagnosis.cost);
  return rows;
}

std::string mfu_text(const diagnose::ModelEfficiency& efficiency, const diagnose::Workload& workload,
                     const os::Display& display) {
  const LanguageModel& model = workload.model;
  Rows rows;
  add_model_rows(rows, efficiency);
  add(rows, "Model",
      sprint("{:.3g} billion parameters{}", *model.parameters / 1e9,
             model.all_parameters ? sprint(" active, of {:.3g} billion", *model.all_parameters / 1e9) : ""));
  if (workload.sequence) add(rows, "Sequence", sprint("{:.0f} tokens", *workload.sequence));
  add(rows, "GPUs",
      sprint("{:g}{}{}", workload.gpus.value_or(1), workload.gpu_name.empty() ? "" : " x ", workload.gpu_name));
  const char* formula = workload.decode ? "2N + 4LdT (decoding)"
                        : workload.lora ? "4N + 12LdT (training with frozen weights)"
                                        : "6N + 12LdT (training)";
  add(rows, "Per token", sprint("{} GFLOP, from {}", human_number(efficiency.flops_per_token / 1e9), formula));
  add(rows, "", "N = parameters, L = layers, d = hidden size, T = sequence length");
  Page page(display);
  page.table(rows);
  for (const std::string& note : efficiency.notes) page.paragraph({"Note       ", Tone::Faint}, {note});
  return page.text();
}

}  // namespace gpuwhy::view
