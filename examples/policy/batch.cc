// Asks the policy about one cart, and then about 64 at once on a pool of threads. CMakeLists.txt compiles its library.
#include "carts.h"

#include <array>
#include <cstddef>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <vector>

static void check(int error) {
    if (error)
        throw std::runtime_error(carts_message(error));
}

int main() {
    std::array<float, CARTS_ROWS64_ARGUMENT0_COUNT> states{};
    std::array<float, CARTS_ROWS64_RESULT0_COUNT> forces{};
    for (std::size_t cart = 0; cart < forces.size(); cart++)
        states[4 * cart + 2] = 0.005F * (static_cast<float>(cart) - 32);

    std::vector<std::byte> scratch(CARTS_ROWS1_SCRATCH_BYTES);
    check(carts_rows1_run(states.data(), forces.data(), scratch.data()));
    std::cout << "Alone, the first cart gets a force of " << forces.front() << ".\n";

    std::unique_ptr<carts_rows64_pool, decltype(&carts_rows64_pool_destroy)> pool(carts_rows64_pool_create(0),
                                                                                  carts_rows64_pool_destroy);
    check(carts_rows64_run_in_pool(pool.get(), states.data(), forces.data()));
    std::cout << "Together, the first gets " << forces.front() << " and the last " << forces.back() << ".\n";
}
