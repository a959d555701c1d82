package Bench::Chart;

# Draws results (see Bench::Report) as an SVG bar chart.  They differ in unit
# and in direction, so a bar is the margin over the goal, on a log scale.

use strict;
use warnings;

use Exporter   qw(import);
use List::Util qw(max min);

our @EXPORT_OK = qw(write_chart);

my ( $WIDTH, $TOP, $ROW_HEIGHT ) = ( 920, 50, 18 );
my ( $LEFT, $DOUBLING ) = ( 240, 55 );
my @TICKS = ( 0.25, 0.5, 1, 2, 4, 8 );
my %COLOR = ( met => '#3b75af', MISSED => '#d9822b', INVALID => '#999999' );

sub position {
    my ($margin) = @_;
    $margin = min( max( $margin, 1.05 * $TICKS[0] ), $TICKS[-1] ) if !grep { $_ == $margin } @TICKS;
    return sprintf '%.0f', $LEFT + $DOUBLING * log( $margin / $TICKS[0] ) / log 2;
}

sub text {
    my ( $x, $y, $anchor, $text ) = @_;
    $text = join ' ', split ' ',
      $text =~ s/&/&amp;/gr =~ s/<=/&#8804;/r =~ s/>=/&#8805;/r =~ s/</&lt;/gr;
    return qq{<text x="$x" y="$y" text-anchor="$anchor">$text</text>};
}

sub bar {
    my ( $result, $row ) = @_;
    my $y      = $TOP + $row * $ROW_HEIGHT;
    my $length = position( $result->{margin} ) - $LEFT;
    my $remark = $result->{verdict} eq 'met' ? '' : ", \L$result->{verdict}";
    return (
        text( $LEFT - 8, $y + 13, 'end', "$result->{target}. $result->{title}" ),
qq{<rect x="$LEFT" y="@{[ $y + 3 ]}" width="$length" height="12" fill="$COLOR{$result->{verdict}}"/>},
        text(
            position( $TICKS[-1] ) + 10,
            $y + 13, 'start', "$result->{figure} (goal $result->{bound}$remark)"
        ),
    );
}

sub tick {
    my ( $margin, $bottom ) = @_;
    my $x = position($margin);
    my ( $label, $color ) = $margin == 1 ? ( 'goal', 'black' ) : ( "${margin}x", '#dddddd' );
    return text( $x, $TOP - 6, 'middle', $label ),
      qq{<line x1="$x" y1="$TOP" x2="$x" y2="$bottom" stroke="$color"/>};
}

sub write_chart {
    my ( $path, @results ) = @_;
    my $bottom = $TOP + @results * $ROW_HEIGHT;
    my $height = $bottom + 10;
    my @lines  = (
qq{<svg xmlns="http://www.w3.org/2000/svg" width="$WIDTH" height="$height" font-family="sans-serif" font-size="12">},
        qq{<rect width="$WIDTH" height="$height" fill="white"/>},
        text( $LEFT, 20, 'start', 'Each result as a multiple of its goal; longer is better' ),
        ( map { tick( $_, $bottom ) } grep { $_ != 1 } @TICKS ),
        ( map { bar( $results[$_], $_ ) } 0 .. $#results ),
        tick( 1, $bottom ),
        '</svg>',
    );
    open my $file, '>', $path or die "$path: $!\n";
    print {$file} map { "$_\n" } @lines;
    close $file or die "$path: $!\n";
    return;
}

1;
