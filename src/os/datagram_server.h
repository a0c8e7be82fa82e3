#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/time.h"

namespace gpuwhy::os {

// A Unix datagram socket at a path, which only answers. A failure has only the system's reason.
class DatagramServer {
 public:
  static Result<std::unique_ptr<DatagramServer>> listen(const std::string& path);
  virtual ~DatagramServer() = default;

  // Nothing if none comes within `patience`. A long one is cut.
  virtual std::optional<std::string> receive(Duration patience) = 0;

  // To the sender of the last one. It never waits, and is lost if that has gone.
  virtual void reply(std::string_view bytes) = 0;
};

}  // namespace gpuwhy::os
