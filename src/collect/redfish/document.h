#pragma once

#include <string>

#include "base/json_reader.h"

namespace gpuwhy::collect::redfish {

// Where a part of a BMC's document points, if it is a link.
inline std::string link_of(const JsonItem& item) { return item["@odata.id"].as_string(); }

}  // namespace gpuwhy::collect::redfish
