#include "ada.h"
#include "workload.h"
#include <string>

int main() {
  const char *origins[] = {"https://www.Example.com:443", "http://user:secret@192.0x2.1:8080", "ws://[2001:db8:0:0::7]",
                           "https://bücher.example", "file://", "http://exa mple.com"};
  const char *text = make_text(1 << 20);
  unsigned long long hash = 0, rejected = 0;
  for (int i = 0; i < 400000; i++) {
    auto words = [&](size_t length) { return std::string(text + next_random() % 1000000, length); };
    std::string address = origins[next_random() % 6] + ("/a/../" + words(24));
    address += "/./index?q=" + words(12);
    auto url = ada::parse<ada::url_aggregator>(address);
    if (!url) {
      rejected++;
      continue;
    }
    url->set_hash(words(6));
    ada::url_search_params parameters(url->get_search());
    parameters.append("page", std::to_string(i));
    url->set_search(parameters.to_string());
    hash = hash * 31 + checksum(url->get_href().data(), url->get_href().size());
  }
  printf("%llx %llu\n", hash, rejected);
}
