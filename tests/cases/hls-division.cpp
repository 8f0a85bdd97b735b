// Prints hls-division.csv: quotients as the ap_fixed headers of Vitis HLS compute them. hls4ml 1.3.1 ships the headers.
//
//   c++ -I HLS4ML/templates/vivado/ap_types hls-division.cpp && ./a.out > hls-division.csv

#include <ap_fixed.h>

#include <cstdio>

template <typename T>
void cases(const char *type) {
    const double numbers[][3] = {
        {-1, 3, 1},          {2, 3, 1},           {20, 0.5, 0.25},     {-20, 0.25, 0.125}, {1.375, -0.875, 5.5},
        {-0.125, 7, 2.625},  {0.375, 0.625, -3},  {-5.25, -1.125, 0.5}, {7.75, 0.125, 0.125}, {0.125, 6.5, -7.5},
    };
    for (const auto &row : numbers) {
        const T a = row[0], b = row[1], c = row[2];
        if (b == 0) continue;
        const auto show = [&](const char *shape, T result) {
            std::printf(shape, a.to_double(), b.to_double(), c.to_double());
            std::printf(",\"%s+fused\",%.17g\n", type, result.to_double());
        };
        show("%1$.4f / %2$.4f", a / b);
        show("%1$.4f / %2$.4f * %3$.4f", a / b * c);
        show("%1$.4f * %3$.4f / %2$.4f", a * c / b);
        show("%1$.4f * %3$.4f / %2$.4f * %2$.4f", a * c / b * b);
        show("(%1$.4f + %3$.4f) / %2$.4f - %3$.4f", (a + c) / b - c);
        show("%1$.4f * %1$.4f / %2$.4f / %2$.4f", a * a / b / b);
    }
}

#define CASES(...) cases<__VA_ARGS__>(#__VA_ARGS__)

int main() {
    std::puts("expression,precision,value");
    CASES(ap_fixed<16,6>);
    CASES(ap_fixed<16,6,AP_RND,AP_SAT>);
    CASES(ap_fixed<10,6,AP_RND_CONV,AP_SAT_SYM>);
    CASES(ap_fixed<9,6,AP_RND_INF,AP_SAT_ZERO>);
    CASES(ap_ufixed<12,5>);
}
