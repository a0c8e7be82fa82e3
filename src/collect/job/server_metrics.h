#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "model/sample.h"
#include "net/http_client.h"
#include "os/clock.h"

namespace gpuwhy::collect {

// The job metrics in a vLLM or llama.cpp server's Prometheus text, each summed over its labels.
std::map<Metric, double> parse_server_metrics(std::string_view text);

// Polls such a server. One that is slow or not yet up is asked less often, so that it holds up few ticks.
class ServerMetrics {
 public:
  ServerMetrics(std::unique_ptr<net::HttpClient> client, std::string url);

  void read(Observation& job, const os::Clock& clock);
  std::vector<std::string> notes() const;

 private:
  std::unique_ptr<net::HttpClient> client_;
  std::string url_;
  Time ask_at_;
  std::string problem_;
  bool answered_ = false;
};

}  // namespace gpuwhy::collect
