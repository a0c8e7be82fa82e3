#include "view/json/json_parts.h"

namespace gpuwhy::view {

Json ids_json(const std::vector<EntityPtr>& gpus) { return Json::array(gpus, &Entity::id); }

Json source_json(const SourceInfo& source) {
  return Json::object({{"kind", kind_name(source)}, {"simulated", source.simulated}});
}

Json identity_json(const Entity& gpu) {
  return Json::object({{"id", gpu.id},
                       {"host", Json::text_or_null(gpu.host)},
                       {"index", Json::or_null(gpu.index)},
                       {"uuid", Json::text_or_null(gpu.uuid)},
                       {"name", Json::text_or_null(gpu.name)},
                       {"vendor", Json::text_or_null(gpu.vendor)},
                       {"pci_address", Json::text_or_null(gpu.pci_address)},
                       {"driver_version", Json::text_or_null(gpu.driver_version)}});
}

}  // namespace gpuwhy::view
