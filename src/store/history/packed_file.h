#pragma once

#include "store/block.h"
#include "store/history/folder.h"

namespace gpuwhy::store {

// Writes a closed segment's samples in long frames. Nothing shows in the folder until publish().
class PackedFile {
 public:
  PackedFile(const HistoryFolder& folder, const SourceInfo& source)
      : folder_(folder), encoder_(source.simulated, source.time_base) {}
  PackedFile(const PackedFile&) = delete;
  PackedFile& operator=(const PackedFile&) = delete;
  ~PackedFile();

  Result<> add(const Sample& sample);
  Result<> publish(const std::string& name);

 private:
  Result<> flush();

  const HistoryFolder& folder_;
  BlockEncoder encoder_;
  std::unique_ptr<os::OutputFile> draft_;
};

}  // namespace gpuwhy::store
