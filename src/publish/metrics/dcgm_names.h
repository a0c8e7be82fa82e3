#pragma once

#include <string_view>

#include "publish/publication.h"

namespace gpuwhy::publish {

// The same readings with dcgm-exporter's names, units and labels. Its releases spell `host_label` in two ways.
Families dcgm_families(const Publication& publication, std::string_view host_label);

}  // namespace gpuwhy::publish
