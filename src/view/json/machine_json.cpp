#include "view/json/machine_json.h"

#include "view/json/json_parts.h"

namespace gpuwhy::view {
namespace {

using namespace json_parts;

Json link_json(const char* key, const std::string& peer, const Link& link) {
  Json json{{key, printable(peer)}, {"route", link.route == Route::Unknown ? Json() : Json(link.code())}};
  if (link.nvlinks > 0) json["nvlinks"] = link.nvlinks;
  return json;
}

void put_place(Json& device, const PciPlace& place) {
  if (place.numa_node) device["numa_node"] = *place.numa_node;
  device["cpus"] = text_or_null(place.cpus);
}

}  // namespace

std::string topology_json(const Topology& topology) {
  Json root{{"schema", kSchema}, {"gpus", Json::array()}, {"nics", Json::array()}};
  for (const PlacedGpu& placed : topology.gpus) {
    Json gpu = identity(*placed.gpu);
    put_place(gpu, placed.place);
    gpu["links"] = gpu["nic_links"] = Json::array();
    for (const PlacedGpu& other : topology.gpus) {
      if (&other != &placed) gpu["links"].push_back(link_json("gpu", other.gpu->id, best_link(placed, other)));
    }
    for (const PlacedNic& nic : topology.nics)
      gpu["nic_links"].push_back(link_json("nic", nic.name, pcie_link(placed.place, nic.place)));
    root["gpus"].push_back(std::move(gpu));
  }
  for (const PlacedNic& nic : topology.nics) {
    root["nics"].push_back({{"name", printable(nic.name)}, {"pci_address", printable(nic.pci_address)}});
    put_place(root["nics"].back(), nic.place);
  }
  return root.dump(2) + '\n';
}

std::string pick_json(const machine::Pick& pick) {
  Json root{
      {"schema", kSchema}, {"variable", pick.variable}, {"value", text_or_null(pick.value)}, {"gpus", Json::array()}};
  for (const machine::Candidate& candidate : pick.candidates) {
    Json gpu = identity(*candidate.status.gpu);
    gpu["picked"] = candidate.picked;
    gpu["fits"] = candidate.fitness.fits();
    gpu["reason"] = text_or_null(candidate.fitness.refusal);
    put(gpu, "memory_free_bytes", diagnose::free_memory(candidate.status), 0);
    root["gpus"].push_back(std::move(gpu));
  }
  return root.dump(2) + '\n';
}

std::string doctor_json(const machine::CheckResults& results) {
  Json root{{"schema", kSchema}, {"status", name_of(machine::worst_of(results))}, {"checks", Json::array()}};
  for (const machine::CheckResult& result : results) {
    root["checks"].push_back({{"id", result.check},
                              {"status", name_of(result.grade)},
                              {"cause", text_or_null(result.cause)},
                              {"gpus", ids(result.gpus)},
                              {"summary", printable(result.summary)},
                              {"cure", text_or_null(result.cure)}});
  }
  return root.dump(2) + '\n';
}

}  // namespace gpuwhy::view
