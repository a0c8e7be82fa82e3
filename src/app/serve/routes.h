#pragma once

#include <string>

#include "app/serve/notice_board.h"
#include "app/serve/privacy.h"

namespace gpuwhy::app {

// Answers requests from the board. It never calls the driver, and no route changes anything.
class Routes {
 public:
  Routes(const NoticeBoard& board, std::string version) : board_(board), version_(std::move(version)) {}

  // On the server's thread alone.
  net::ServerReply answer(const net::ServerRequest& request);

 private:
  net::ServerResponse metrics(const std::shared_ptr<const Notice>& notice, bool with_private);
  std::string info_json(const Notice& notice, bool with_private) const;

  const NoticeBoard& board_;
  std::string version_;
  UserAliases aliases_;
  std::weak_ptr<const Notice> scraped_;  // what the next two were made from
  bool scraped_with_private_ = false;
  std::string scrape_;
};

}  // namespace gpuwhy::app
