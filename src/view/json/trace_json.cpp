#include "view/json/trace_json.h"

#include "diagnose/kernels/traced.h"

namespace gpuwhy::view {
namespace {

Json seconds_json(std::optional<double> seconds) { return Json::rounded(seconds, 9); }

void put_split(Json& json, const TimeSplit& time) {
  json.set({{"seconds", seconds_json(time.seconds())},
            {"compute_seconds", seconds_json(time.compute)},
            {"communication_seconds", seconds_json(time.communication)},
            {"copy_seconds", seconds_json(time.copies)},
            {"idle_seconds", seconds_json(time.idle)},
            {"overlap_ratio",
             Json::rounded(ratio(time.overlapped_communication, time.overlapped_communication + time.communication))}});
}

Json step_json(const TracedStep& step) {
  Json json = Json::object({{"name", step.name}});
  put_split(json, step.time);
  return json;
}

Json idle_json(const IdleTime& time) {
  Json json = Json::object({{"cause", name_of(time.cause)},
                            {"seconds", seconds_json(time.seconds)},
                            {"call", Json::text_or_null(time.call)}});
  if (const FramePtr& frame = time.frame)
    json.set({{"function", frame->function}, {"file", frame->file}, {"line", frame->line}});
  return json;
}

Json kernel_json(const KernelTime& time) {
  const Kernel& kernel = *time.kernel;
  const bool has_a_grid = time.sm_coverage.value().has_value();
  return Json::object({{"name", kernel.name},
                       {"full_name", kernel.full_name},
                       {"class", name_of(kernel.kernel_class)},
                       {"calls", time.calls},
                       {"seconds", seconds_json(time.seconds)},
                       {"uses_tensor_cores", kernel.arithmetic == Arithmetic::Unknown
                                                 ? Json::omitted()
                                                 : Json(kernel.arithmetic == Arithmetic::TensorCores)},
                       {"occupancy_ratio", Json::rounded(time.occupancy.value())},
                       {"sm_coverage_ratio", Json::rounded(time.sm_coverage.value())},
                       {"has_small_grid", has_a_grid ? Json(diagnose::has_a_small_grid(time)) : Json::omitted()}});
}

Json side_json(const diagnose::KernelChange::Side& side) {
  return Json::object({{"calls", Json::rounded(side.calls)}, {"seconds", seconds_json(side.seconds)}});
}

}  // namespace

Json trace_json(const diagnose::GpuRun& gpu) {
  if (gpu.whole.kernels.empty()) return Json::omitted();
  const KernelTotals& trace = diagnose::trace_of(gpu);
  Json json = Json::object({{"rank", Json::or_null(trace.rank)}});
  if (trace.time.seconds() > 0) {
    put_split(json, trace.time);
    json.set({{"steps", Json::array(trace.steps, step_json)}, {"idle", Json::array(trace.idle, idle_json)}});
  }
  json.set("kernels", Json::array(diagnose::kernels_by_name({&gpu, 1}), kernel_json));
  return json;
}

Json kernel_changes_json(const std::optional<diagnose::KernelChanges>& kernels) {
  if (!kernels) return Json::omitted();
  const auto change_json = [](const diagnose::KernelChange& change) {
    return Json::object({{"name", change.kernel->name},
                         {"class", name_of(change.kernel->kernel_class)},
                         {"change", name_of(change.kind)},
                         {"before", side_json(change.before)},
                         {"after", side_json(change.after)}});
  };
  return Json::object({{"per_step", kernels->are_per_step}, {"changes", Json::array(kernels->changes, change_json)}});
}

}  // namespace gpuwhy::view
