#pragma once

#include <memory>
#include <string>
#include <vector>

#include "model/source.h"
#include "os/input.h"

// Profilers' traces as a command's SOURCE. However many files they are, they are one source.
namespace gpuwhy::sources {

// Removes from `paths`, and returns, the traces and the folders that hold traces.
std::vector<std::string> take_trace_paths(std::vector<std::string>& paths);

Result<std::unique_ptr<Source>> open_traces(const std::vector<std::string>& paths);

// For a pipe. It does not wait for text that is trickling out of a logger.
bool is_trace(os::Input& input);
Result<std::unique_ptr<Source>> open_trace(std::unique_ptr<os::Input> input);

}  // namespace gpuwhy::sources
