#pragma once

#include "collect/redfish/poller.h"
#include "collect/side_reader.h"

namespace gpuwhy::collect::redfish {

// Puts the BMC's latest readings into each sample.
class BmcReader final : public SideReader {
 public:
  // With `wait`, it is not settled until the BMC has been read once, or has had its time.
  BmcReader(const BmcOptions& options, Access access, std::string host, bool wait);

  void read(Sample& sample) override;
  bool settled() const override;

  bool has_given_readings() const { return has_given_readings_; }

  std::string why_none() const { return read_once_ ? last_note_ : unfinished_note(); }

  // Empty once the BMC has been read through.
  std::string unfinished_note() const;

 private:
  std::string host_;
  std::string warning_;
  std::string last_note_;
  Duration wait_until_;  // since boot
  bool read_once_ = false;
  bool has_given_readings_ = false;
  Poller poller_;
};

}  // namespace gpuwhy::collect::redfish
