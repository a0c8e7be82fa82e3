#pragma once

#include <atomic>

#include "store/history/folder.h"

namespace gpuwhy::app {

// Replaces each open segment below `open_number` by its packed form and its summary. It may be killed at any moment,
// and gives up a segment that it has not finished once `stopping` is set. One failure does not stop the rest.
Result<> repack_closed_segments(const store::HistoryFolder& folder, uint64_t open_number,
                                const std::atomic<bool>& stopping);

}  // namespace gpuwhy::app
