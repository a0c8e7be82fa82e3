#pragma once

#include "collect/side_reader.h"

namespace gpuwhy::collect {

std::unique_ptr<SideReader> open_kernel_log(const LiveOptions& options, const os::Clock& clock,
                                            const std::string& host);

}  // namespace gpuwhy::collect
