// Real libraries' code, which bench/simulation.py builds two ways. The argument chooses the job.
#define XXH_INLINE_ALL
#include <algorithm>
#include <map>
#include <random>
#include <regex>
#include <string>
#include <vector>
#include <xxhash.h>

int main(int, char **argv)
{
    std::string job = argv[1];
    std::mt19937 random(1);
    volatile size_t result = 0;
    if (job == "hash") {
        std::string text(1 << 14, 'a');
        for (int i = 0; i < 2000; i++)
            result = XXH3_64bits_withSeed(text.data(), text.size(), i);
    } else if (job == "sort") {
        std::vector<unsigned> numbers(150000);
        std::generate(numbers.begin(), numbers.end(), random);
        std::sort(numbers.begin(), numbers.end());
        result = numbers[0];
    } else if (job == "map") {
        std::map<std::string, int> counts;
        for (int i = 0; i < 50000; i++)
            result = ++counts[std::to_string(random() % 20000)];
    } else {
        std::regex pattern("([0-9]+)7[0-3]+");
        for (int i = 0; i < 3000; i++)
            result = std::regex_search(std::to_string(random()), pattern);
    }
    return result == SIZE_MAX;
}
