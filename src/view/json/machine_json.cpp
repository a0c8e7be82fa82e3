#include "view/json/machine_json.h"

#include "view/json/json_parts.h"

namespace gpuwhy::view {
namespace {

Json link_json(const char* key, const std::string& peer, const Link& link) {
  return Json::object({{key, peer},
                       {"route", link.route == Route::Unknown ? Json(nullptr) : Json(link.code())},
                       {"nvlinks", link.nvlinks > 0 ? Json(link.nvlinks) : Json::omitted()}});
}

Json with_place(Json device, const PciPlace& place) {
  if (place.numa_node) device.set("numa_node", *place.numa_node);
  device.set("cpus", Json::text_or_null(place.cpus));
  return device;
}

Json placed_gpu_json(const PlacedGpu& placed, const Topology& topology) {
  const auto nic_link = [&](const PlacedNic& nic) {
    return link_json("nic", nic.name, pcie_link(placed.place, nic.place));
  };
  Json links = Json::array();
  for (const PlacedGpu& other : topology.gpus) {
    if (&other != &placed) links.push(link_json("gpu", other.gpu->id, best_link(placed, other)));
  }
  Json gpu = with_place(identity_json(*placed.gpu), placed.place);
  gpu.set({{"nic_links", Json::array(topology.nics, nic_link)}, {"links", std::move(links)}});
  return gpu;
}

Json nic_json(const PlacedNic& nic) {
  return with_place(Json::object({{"name", nic.name}, {"pci_address", nic.pci_address}}), nic.place);
}

Json candidate_json(const machine::Candidate& candidate) {
  Json gpu = identity_json(*candidate.status.gpu);
  gpu.set({{"picked", candidate.picked},
           {"fits", candidate.fitness.fits()},
           {"reason", Json::text_or_null(candidate.fitness.refusal)},
           {"memory_free_bytes", Json::rounded(diagnose::free_memory(candidate.status), 0)}});
  return gpu;
}

Json check_json(const machine::CheckResult& result) {
  return Json::object({{"id", result.check},
                       {"status", name_of(result.grade)},
                       {"cause", Json::text_or_null(result.cause)},
                       {"gpus", ids_json(result.gpus)},
                       {"summary", result.summary},
                       {"cure", Json::text_or_null(result.cure)}});
}

}  // namespace

std::string topology_json(const Topology& topology) {
  const auto one_gpu = [&](const PlacedGpu& placed) { return placed_gpu_json(placed, topology); };
  return Json::object({{"schema", kJsonSchema},
                       {"gpus", Json::array(topology.gpus, one_gpu)},
                       {"nics", Json::array(topology.nics, nic_json)}})
      .indented();
}

std::string pick_json(const machine::Pick& pick) {
  return Json::object({{"schema", kJsonSchema},
                       {"variable", pick.variable},
                       {"value", Json::text_or_null(pick.value)},
                       {"gpus", Json::array(pick.candidates, candidate_json)}})
      .indented();
}

std::string doctor_json(const machine::CheckResults& results) {
  return Json::object({{"schema", kJsonSchema},
                       {"status", name_of(machine::worst_of(results))},
                       {"checks", Json::array(results, check_json)}})
      .indented();
}

}  // namespace gpuwhy::view
