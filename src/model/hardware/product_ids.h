#pragma once

#include <string_view>

namespace gpuwhy::inline model {

// The product with this PCI ID, as "1002:74a1", if it names just one and is built in. Otherwise empty.
std::string_view product_with_id(std::string_view pci_id);

}  // namespace gpuwhy::inline model
